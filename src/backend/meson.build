native_dep = declare_dependency(dependencies: supervise_dep, link_with: static_library('native',
  'native.cpp', 'native_failure.cpp',
  dependencies: supervise_dep))
