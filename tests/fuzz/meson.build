# Each target defines LLVMFuzzerTestOneInput in fuzz_NAME.c, and has its seeds in corpus/NAME.
foreach name : [
  'answer',
  'arguments',
  'batch',
  'cgroup_path',
  'cold_walk',
  'dotnet',
  'dotnet_files',
  'hotspot',
  'image',
  'inference',
  'inspector_answer',
  'interpreters',
  'jit_map',
  'kallsyms',
  'pod_json',
  'profile_file',
  'settings',
  'v8',
]
  target = 'fuzz_' + name
  if get_option('libfuzzer')
    executable(target, target + '.c', link_args: '-fsanitize=fuzzer', dependencies: hostprof)
  else
    replay = executable(target, target + '.c', 'replay.c', dependencies: hostprof)
    test(target, replay, args: meson.current_source_dir() / 'corpus' / name, timeout: 300)
  endif
endforeach
