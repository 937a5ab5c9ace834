# Each target defines LLVMFuzzerTestOneInput in fuzz_NAME.c, and has its seeds in corpus/NAME.
foreach name : [
  'arguments',
  'settings',
  'answer',
  'batch',
  'profile_file',
  'image',
  'inspector_answer',
  'jit_map',
  'inference',
  'cgroup_path',
  'interpreters',
  'kallsyms',
  'pod_json',
  'v8',
  'hotspot',
  'dotnet',
  'dotnet_files',
  'cold_walk',
]
  target = 'fuzz_' + name
  if get_option('libfuzzer')
    executable(target, target + '.c', link_args: '-fsanitize=fuzzer', dependencies: hostprof)
  else
    replay = executable(target, target + '.c', 'replay.c', dependencies: hostprof)
    test(target, replay, args: meson.current_source_dir() / 'corpus' / name, timeout: 300)
  endif
endforeach
