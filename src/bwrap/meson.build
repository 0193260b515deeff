bwrap_dep = declare_dependency(dependencies: [runner_dep, keeper_dep],
  link_with: static_library('bwrap',
    'failure.cpp', 'monitor.cpp', 'network.cpp', 'options.cpp', 'parser.cpp', 'privileges.cpp',
    'sandbox.cpp', 'start.cpp', 'tree.cpp',
    dependencies: runner_dep))
bwrap_main = files('main.cpp')
