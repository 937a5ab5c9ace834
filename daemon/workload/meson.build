sources += files(
  'catalog.c',
  'cgroup_path.c',
  'file_names.c',
  'filter.c',
  'pod_json.c',
  'pod_watch.c',
  'workloads.c',
)
