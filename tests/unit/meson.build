cmocka = dependency('cmocka')

foreach name : [
  'arena',
  'base',
  'budget',
  'compose',
  'config',
  'delivery',
  'doctor',
  'export',
  'file_view',
  'format',
  'image',
  'interpreters',
  'jit_map',
  'kallsyms',
  'managed',
  'otlp',
  'ownership',
  'protobuf',
  'select',
  'store',
  'workload',
]
  unit = executable('test_' + name, 'test_' + name + '.c', dependencies: [hostprof, cmocka])
  test(name, unit, timeout: 300)
endforeach
