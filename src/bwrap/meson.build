bwrap_sources = files('failure.cpp', 'monitor.cpp', 'network.cpp', 'options.cpp', 'parser.cpp',
  'placement.cpp', 'privileges.cpp', 'sandbox.cpp', 'start.cpp', 'tree.cpp')
bwrap_main = files('main.cpp')
