confine_dep = declare_dependency(dependencies: plan_dep, link_with: static_library('confine',
  'command.cpp', 'identity.cpp', 'init.cpp', 'lockdown.cpp', 'mount_api.cpp', 'reaper.cpp',
  'report.cpp', 'root.cpp',
  dependencies: plan_dep))
