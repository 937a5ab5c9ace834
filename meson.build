project(
  'hostprof', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: [
    'c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true',
    'sysconfdir=/etc', 'localstatedir=/var',
  ],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DHOSTPROF_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wmissing-prototypes', '-Wstrict-prototypes', '-Wvla', '-Wno-unused-parameter',
    '-Wno-missing-field-initializers', '-Wno-format-truncation', '-fstack-protector-strong',
    '-fno-strict-aliasing',
  ),
  language: 'c',
)
if get_option('optimization') != '0' and get_option('b_sanitize') == 'none'
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
if get_option('libfuzzer')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', language: 'c')

libbpf = dependency('libbpf', version: '>=1.1')
libraries = [
  libbpf,
  cc.find_library('iberty'),
  cc.find_library('m'),
  dependency('jansson'),
  dependency('libcap'),
  cc.find_library('dl', required: false),
  dependency('libdeflate'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libseccomp'),
  dependency('libsystemd'),
  dependency('libxxhash'),
  dependency('libzstd'),
  dependency('ncursesw'),
  dependency('threads'),
  dependency('yaml-0.1'),
  dependency('zlib'),
]
# These are loaded on need, so each package names them itself; see daemon/base/library.h.
foreach name : ['libcurl', 'libdebuginfod', 'libmicrohttpd']
  libraries += dependency(name).partial_dependency(compile_args: true)
endforeach
includes = include_directories('daemon', 'include', 'bpf')

subdir('bpf')
subdir('daemon')

program = executable('hostprof', 'daemon/cli/main.c', dependencies: hostprof, install: true)

subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
