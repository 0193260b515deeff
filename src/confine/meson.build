core_parts += {
  'confine': {
    'linux': files('affinity.cpp', 'command.cpp', 'command_parent.cpp', 'deputy.cpp',
      'descendants.cpp', 'entry.cpp', 'lasting_init.cpp',
      'host_memory.cpp', 'identity.cpp', 'init.cpp',
      'late_plan.cpp', 'lockdown.cpp', 'mount_api.cpp', 'parent.cpp', 'reaper.cpp', 'report.cpp',
      'root.cpp'),
  },
}
