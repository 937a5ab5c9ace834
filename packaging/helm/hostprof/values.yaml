image:
  # Build packaging/Containerfile, and push it where your nodes can pull it.
  repository: localhost/hostprof
  # The chart's appVersion when empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The settings file; see docs/settings.md. A change restarts the pods.
config: {}

# A Secret whose keys appear as files in /etc/hostprof-credentials, for the `*_file` settings.
credentialsSecret: ""
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

store:
  # Profiles outlive the pod here. When empty, they are kept in an emptyDir.
  hostPath: /var/lib/hostprof

selfService:
  # Puts the socket on the node. A pod that mounts the directory can profile itself, and only itself.
  enabled: false
  hostPath: /run/hostprof

# Probes and /metrics, and the page for holders of the token.
port: 7171

rbac:
  create: true
serviceAccount:
  create: true
  name: ""

resources:
  requests:
    cpu: 20m
    memory: 128Mi
  limits:
    memory: 512Mi

# docs/security.md gives the reason for each capability.
securityContext:
  runAsUser: 0
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    add: [BPF, PERFMON, SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, SYS_RESOURCE]
  seccompProfile:
    type: RuntimeDefault
  seLinuxOptions:
    type: spc_t

# The runtime's default AppArmor profile forbids reading processes outside of it.
appArmorUnconfined: true

tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
