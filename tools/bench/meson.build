executable('stopwatch', 'stopwatch.cpp', dependencies: base_dep)
executable('print-filter', 'print_filter.cpp', dependencies: plan_dep)
executable('traffic', 'traffic.cpp', dependencies: [base_dep, dependency('threads')])
