cmocka = dependency('cmocka')

foreach name : [
  'config',
  'ownership',
  'image',
  'jit_map',
  'interpreters',
  'managed',
  'arena',
  'base',
  'compose',
  'delivery',
  'export',
  'format',
  'select',
  'store',
  'doctor',
  'kallsyms',
  'workload',
]
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: [hostprof, cmocka]), timeout: 300)
endforeach
