# hostprof on every node, without Helm. Set the image, then: kubectl apply -f hostprof.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: hostprof
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: hostprof, namespace: hostprof}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hostprof}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: hostprof}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: hostprof}
subjects:
  - {kind: ServiceAccount, name: hostprof, namespace: hostprof}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hostprof, namespace: hostprof}
data:
  hostprof.yaml: |
    # See docs/settings.md. Without backends, profiles stay on each node.
    {}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: hostprof, namespace: hostprof}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: hostprof}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hostprof}
    spec:
      hostPID: true
      serviceAccountName: hostprof
      enableServiceLinks: false
      tolerations:
        - operator: Exists
      nodeSelector: {kubernetes.io/os: linux}
      containers:
        - name: hostprof
          image: localhost/hostprof:0.1.0
          imagePullPolicy: IfNotPresent
          args: [run, "--listen=0.0.0.0:7171"]
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: http, containerPort: 7171}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          # docs/security.md gives the reason for each capability.
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, SYS_RESOURCE]
            seccompProfile: {type: RuntimeDefault}
            seLinuxOptions: {type: spc_t}
            # Kubernetes 1.30 and later; for earlier ones, the chart sets an annotation instead.
            appArmorProfile: {type: Unconfined}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/hostprof, readOnly: true}
            - {name: store, mountPath: /var/lib/hostprof}
            - {name: cache, mountPath: /var/cache/hostprof}
            - {name: run, mountPath: /run/hostprof}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - name: config
          configMap: {name: hostprof}
        - name: store
          hostPath: {path: /var/lib/hostprof, type: DirectoryOrCreate}
        - name: cache
          emptyDir: {}
        - name: run
          emptyDir: {}
        - name: pod-logs
          hostPath: {path: /var/log/pods}
        - name: container-logs
          hostPath: {path: /var/log/containers}
