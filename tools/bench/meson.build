executable('stopwatch', 'stopwatch.cpp', dependencies: core_dep)
executable('print-filter', 'print_filter.cpp', dependencies: core_dep)
executable('traffic', 'traffic.cpp', dependencies: [core_dep, dependency('threads')])
executable('spawn-cost', 'spawn_cost.cpp', include_directories: api_include, link_with: libcordon,
  dependencies: dependency('threads'))
