native_dep = declare_dependency(dependencies: supervise_dep, link_with: static_library('native',
  'native.cpp', 'native_failure.cpp',
  dependencies: supervise_dep))

landlock_dep = declare_dependency(dependencies: [native_dep, keeper_dep],
  link_with: static_library('landlock', 'landlock.cpp', 'landlock_plan.cpp', dependencies: native_dep))
