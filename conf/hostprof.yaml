# hostprof's settings. Every value here is the default, so an empty file means the same.
# Flags beat HOSTPROF_* variables, which beat this file. `hostprof config check` validates it, and
# SIGHUP reloads it. Settings marked (restart) take effect only when the daemon starts.

# What to profile. With nothing here, the whole host.
select:
  pids: []        # these processes and their descendants
  cgroups: []     # cgroup v2 directories, and all below them
  units: []       # systemd units; names here and below may be globs
  containers: []
  namespaces: []  # of Kubernetes
  pods: []

events: [cpu]
frequency: 19     # samples a second on each CPU
kernel_stacks: true
interval: 10s     # the length of one batch

memory_limit: 256MiB  # in all, kernel maps included; caches are evicted to stay below (restart)
probe_budget: 100000  # calls a second of probed functions, past which uprobes are removed; 0 is none
cpu_limit: 0          # percent of all CPUs, above which the rate is lowered; 0 is none (restart)

btf: ""                     # the kernel's types, where it has none built in (restart)
allow_unsafe_kernel: false  # sample even on a kernel that is known to deadlock (restart)

# Added to every sample, such as {deployment.environment.name: production}.
labels: {}

# Applied in order, for `record` and `top` too. Values are globs, and the first include or exclude
# that matches decides. Once there is an include, whatever no rule matches is left out.
rules:
#  - exclude: {k8s.namespace.name: "kube-*"}
#  - match: {systemd.unit: "postgresql*"}
#    set: {team: storage}
#  - rename: {k8s.pod.label.team: team}

symbols:  # (restart)
  source_lines: true  # read DWARF for files, lines and inlined calls
  debug_directories: [/usr/lib/debug]
  debuginfod_urls: []
  debuginfod_cache: ""  # by default $CACHE_DIRECTORY, or /var/cache/hostprof

store:
  directory: /var/lib/hostprof  # (restart)
  max_size: 1GiB                # the oldest batches go first; 0 is no limit
  max_age: 7d

# Up to 16, of the types otlp, pyroscope, parca and datadog.
backends:
#  - type: otlp
#    url: https://collector.example.com:4317
#    protocol: grpc
#    bearer_token_file: /etc/hostprof/collector-token
#  - type: pyroscope
#    url: http://localhost:4040
#    tenant: production

http:  # (restart)
  listen: "127.0.0.1:7171"  # or off
  token_file: ""            # by default "token" in the store's directory; made if absent
  hosts: []                 # names that browsers may use, besides localhost and this host's

# Any user may record their own processes here. The limits do not bind the host's root.
socket:
  path: /run/hostprof/hostprof.sock  # or off (restart)
  events: [cpu]                      # the others cost more, so each needs your consent
  max_recordings: 4                  # at once; 0 allows none
  max_recordings_per_caller: 2
  max_starts_per_minute: 20          # for each caller
  max_frequency: 999
  max_duration: 5m

kubernetes:  # (restart)
  mode: auto     # on makes it an error when no API server is known; or off
  node_name: ""  # by default $NODE_NAME, or the host's name
  api_url: ""    # by default the one that a pod is given
  service_account_directory: /var/run/secrets/kubernetes.io/serviceaccount
  log_directory: /var/log
  pod_labels: []  # keys of the pod labels to put on samples
  opt_in: false   # profile only pods that are annotated hostprof/profile: "true"
  skip_unknown: false  # leave out a pod until the API has told whether it opts out

docker_directory: /var/lib/docker  # for containers' names (restart)

log:
  level: info   # error, warning, info or debug
  format: auto  # the journal under systemd, else text; or text, json or journal
