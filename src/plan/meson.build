core_parts += {
  'plan': {
    'all': files('copy_views.cpp', 'environment.cpp', 'files.cpp', 'layout.cpp', 'limit_view.cpp',
      'planner.cpp', 'rules.cpp', 'workspace_place.cpp'),
    'linux': files('describe.cpp', 'guards.cpp'),
  },
  'seccomp': {
    'linux': files('seccomp/compact.cpp', 'seccomp/exceptions.cpp',
      'seccomp/filter.cpp', 'seccomp/ioctl_filter.cpp'),
  },
}
