clang = find_program('clang-19', 'clang-18', 'clang-17', 'clang-16', 'clang', native: true)
bpftool = find_program('bpftool', '/usr/sbin/bpftool', native: true)

bpf_architecture = {'x86_64': 'x86', 'aarch64': 'arm64'}[host_machine.cpu_family()]
# The kernel's interface headers are used only for fixed-width types, so the build machine's serve.
multiarch = run_command(clang, '-print-multiarch', check: false).stdout().strip()
if multiarch == ''
  multiarch = build_machine.cpu_family() + '-linux-gnu'
endif
bpf_arguments = [
  '-target', 'bpf', '-mcpu=v3', '-std=gnu17', '-O2', '-g', '-Wall', '-fno-stack-protector',
  '-D__TARGET_ARCH_' + bpf_architecture,
  '-fdebug-prefix-map=' + meson.project_source_root() + '=.',
  '-I' + meson.project_source_root() / 'include',
  '-I' + meson.current_source_dir(),
  '-idirafter', '/usr/include' / multiarch,
  '-idirafter', libbpf.get_variable('includedir'),
]
if get_option('werror')
  bpf_arguments += '-Werror'
endif

# Only a skeleton's NAME_bpf__elf_bytes() is used: it is how the object gets into the program.
bpf_skeletons = []
foreach name : [
  'allocations',
  'system_calls',
  'timer',
  'waits',
]
  compiled = custom_target(
    input: name + '.bpf.c', output: name + '.full.o', depfile: name + '.d',
    command: [clang, bpf_arguments, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  # Linking drops the DWARF and keeps the BTF.
  linked = custom_target(
    input: compiled, output: name + '.bpf.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  bpf_skeletons += custom_target(
    input: linked, output: name + '.skel.h', capture: true,
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'],
  )
endforeach
