sources = []
generated = bpf_skeletons

foreach part : [
  'base', 'profile', 'format', 'store', 'export', 'config', 'workload', 'process', 'inspector',
  'runtime', 'helper', 'binary', 'unwind', 'symbols', 'capture', 'events', 'recording', 'doctor',
  'serve', 'agent', 'cli',
]
  subdir(part)
endforeach

library = static_library(
  'hostprof', sources, generated, include_directories: includes, dependencies: libraries,
)
hostprof = declare_dependency(
  link_with: library, include_directories: includes, dependencies: libraries,
)
