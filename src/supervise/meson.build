supervise_dep = declare_dependency(dependencies: confine_dep, link_with: static_library('supervise',
  'allotment.cpp', 'call_listener.cpp', 'cgroup.cpp', 'cgroup_folder.cpp', 'cgroup_place.cpp',
  'cgroup_inherit.cpp', 'cgroup_view.cpp', 'disk_meter.cpp', 'disk_watch.cpp', 'outer_limits.cpp',
  'stuck_child.cpp',
  'cgroup_v1.cpp', 'cgroup_v2.cpp', 'forked_child_linux.cpp', 'guard_watch.cpp', 'name_server.cpp',
  'pipes_linux.cpp', 'pump.cpp', 'screen_keeper.cpp', 'signals.cpp', 'streams.cpp',
  'supervisor.cpp', 'terminal.cpp',
  'escape_sequences.cpp', 'terminal_filter.cpp',
  dependencies: confine_dep))
