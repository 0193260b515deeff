confine_dep = declare_dependency(dependencies: plan_dep, link_with: static_library('confine',
  'affinity.cpp', 'command.cpp', 'host_memory.cpp', 'identity.cpp', 'init.cpp', 'late_plan.cpp',
  'lockdown.cpp', 'mount_api.cpp', 'parent.cpp', 'placement.cpp', 'reaper.cpp', 'report.cpp',
  'root.cpp', 'root_literal.cpp',
  dependencies: plan_dep))

keeper_dep = declare_dependency(dependencies: confine_dep, link_with: static_library('keeper',
  'broker.cpp', 'descendants.cpp', 'host_rules.cpp', 'keeper.cpp',
  dependencies: confine_dep))
