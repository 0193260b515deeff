core_parts += {
  'native': {
    'linux': files('native/attempt.cpp', 'native/background_free.cpp', 'native/disk_layers.cpp',
      'native/failure.cpp', 'native/init_launch.cpp', 'native/native.cpp'),
  },
}
helper_parts += {
  'seatbelt': {
    'all': files('relocation.cpp', 'seatbelt/profile.cpp', 'seatbelt/rules.cpp',
      'seatbelt/sandbox_exec.cpp', 'seatbelt/start.cpp'),
  },
  'landlock': {
    'linux': files('landlock/broker.cpp', 'landlock/host_rules.cpp',
      'landlock/landlock.cpp', 'landlock/plan.cpp', 'landlock/subreaper.cpp'),
  },
  'container': {
    'linux': files('container/check.cpp', 'container/container.cpp', 'container/engine.cpp',
      'container/image_paths.cpp', 'container/init.cpp', 'container/mounts.cpp', 'container/plan.cpp',
      'container/record.cpp', 'container/redirects.cpp', 'container/socket.cpp'),
  },
}
