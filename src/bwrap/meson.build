bwrap_sources = files('network.cpp', 'options.cpp', 'placement.cpp', 'privileges.cpp', 'sandbox.cpp',
  'start.cpp', 'tree.cpp')
bwrap_main = files('main.cpp')
