plan_deps = [host_dep, dependency('libseccomp', static: static)]
filter_lib = static_library('filter', 'compact.cpp', 'filter.cpp', 'ioctl_filter.cpp',
  dependencies: plan_deps)

builtin_filters = custom_target('builtin_filters', output: 'builtin_filters.cpp', capture: true,
  command: executable('compile-filters', '../../tools/compile_filters.cpp',
    link_with: filter_lib, dependencies: plan_deps))

plan_dep = declare_dependency(dependencies: plan_deps, link_with: [filter_lib, static_library('plan',
  'accounts.cpp', 'copy_views.cpp', 'describe.cpp', 'environment.cpp', 'files.cpp', 'guards.cpp',
  'layout.cpp', 'limit_view.cpp', 'planner.cpp', 'settings.cpp',
  builtin_filters,
  dependencies: plan_deps)])
