core_parts += {
  'base': {
    'all': files('base64.cpp', 'disk_reserve.cpp', 'error.cpp', 'file.cpp', 'json.cpp',
      'message.cpp', 'path.cpp', 'poller.cpp', 'process.cpp', 'program.cpp', 'scratch.cpp', 'setup_bounds.cpp', 'text.cpp',
      'units.cpp'),
    'linux': files('observe.cpp', 'platform_linux.cpp'),
    'darwin': files('observe_macos.cpp', 'platform_macos.cpp'),
  },
}
helper_parts += {
  'digest': {
    'all': files('digest.cpp'),
  },
}
