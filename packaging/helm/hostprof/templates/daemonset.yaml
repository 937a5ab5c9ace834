{{- $appArmorField := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $security := deepCopy .Values.securityContext }}
{{- if and .Values.appArmorUnconfined $appArmorField }}
{{- $_ := set $security "appArmorProfile" (dict "type" "Unconfined") }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "hostprof.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "hostprof.selector" . | nindent 6 }}
  updateStrategy:
    {{- toYaml .Values.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels:
        {{- include "hostprof.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- if and .Values.appArmorUnconfined (not $appArmorField) }}
        container.apparmor.security.beta.kubernetes.io/hostprof: unconfined
        {{- end }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      hostPID: true
      serviceAccountName: {{ include "hostprof.serviceAccount" . }}
      enableServiceLinks: false
      {{- range $key := list "imagePullSecrets" "tolerations" "nodeSelector" "affinity" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: hostprof
          image: "{{ .Values.image.repository }}:{{ default .Chart.AppVersion .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --listen=0.0.0.0:{{ .Values.port }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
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
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- toYaml $security | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: config, mountPath: /etc/hostprof, readOnly: true}
            - {name: store, mountPath: /var/lib/hostprof}
            - {name: cache, mountPath: /var/cache/hostprof}
            - {name: run, mountPath: /run/hostprof}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
            {{- if .Values.credentialsSecret }}
            - {name: credentials, mountPath: /etc/hostprof-credentials, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ include "hostprof.name" . }}}
        - name: store
          {{ include "hostprof.directory" .Values.store.hostPath }}
        - name: cache
          emptyDir: {}
        - name: run
          {{ include "hostprof.directory" (and .Values.selfService.enabled .Values.selfService.hostPath) }}
        - name: pod-logs
          hostPath: {path: /var/log/pods}
        - name: container-logs
          hostPath: {path: /var/log/containers}
        {{- with .Values.credentialsSecret }}
        - name: credentials
          secret: {secretName: {{ quote . }}, defaultMode: 0400}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
