generated += custom_target(
  'page',
  input: [
    'page.html', 'page.css',
    # Each module after those that it imports.
    'text.js', 'dom.js', 'colours.js', 'state.js', 'stacks.js', 'tree.js', 'flame.js', 'table.js',
    'viewer.js', 'timeline.js', 'health.js', 'live.js', 'main.js',
  ],
  output: 'page.c',
  command: [find_program('python3'), files('embed.py'), '@OUTPUT@', '@INPUT@'],
)
