core_parts += {
  'supervise': {
    'all': files('supervisor.cpp', 'stdio/pump.cpp', 'stdio/streams.cpp',
      'stdio/terminal.cpp', 'stdio/terminal_filter.cpp'),
    'linux': files('call_listener.cpp', 'deputy_link.cpp', 'disk_watch.cpp',
      'name_server.cpp', 'signals.cpp', 'stdio/pipes_linux.cpp',
      'init_supervisor.cpp'),
    'darwin': files('signals_macos.cpp', 'stdio/pipes_macos.cpp'),
  },
  'cgroup': {
    'linux': files('cgroup/cgroup.cpp', 'cgroup/cpu_reservation.cpp', 'cgroup/folder.cpp',
      'cgroup/outer_limits.cpp', 'cgroup/place.cpp', 'cgroup/v1.cpp', 'cgroup/v2.cpp'),
  },
  'guard': {
    'linux': files('guard/folder_events.cpp', 'guard/git_view_updater.cpp', 'guard/guard_loop.cpp',
      'guard/guard_process.cpp', 'guard/guard_tree.cpp', 'guard/mounter.cpp',
      'guard/open_files.cpp'),
  },
}
