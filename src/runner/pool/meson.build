# The holder's side of a ticket. libcordon links this much, and no more of the runner.
exchange_dep = declare_dependency(dependencies: policy_dep,
  link_with: static_library('exchange', 'exchange.cpp', 'request.cpp', 'ticket.cpp',
    dependencies: policy_dep))

pool_dep = declare_dependency(dependencies: [runner_dep, exchange_dep],
  link_with: static_library('pool', 'cancel.cpp', 'pool.cpp', 'system_linux.cpp', 'worker.cpp',
    dependencies: runner_dep))
