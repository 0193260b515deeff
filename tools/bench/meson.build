executable('stopwatch', 'stopwatch.cpp', dependencies: base_dep)
executable('print-filter', 'print_filter.cpp', dependencies: plan_dep)
executable('traffic', 'traffic.cpp', dependencies: [base_dep, dependency('threads')])
executable('spawn-cost', 'spawn_cost.cpp', include_directories: api_include, link_with: libcordon,
  dependencies: dependency('threads'))
