supervise_dep = declare_dependency(dependencies: confine_dep, link_with: static_library('supervise',
  'allotment.cpp', 'call_listener.cpp', 'cgroup.cpp', 'cgroup_folder.cpp', 'cgroup_inherit.cpp',
  'cgroup_place.cpp', 'cgroup_v1.cpp', 'cgroup_v2.cpp', 'cgroup_view.cpp', 'disk_meter.cpp',
  'disk_watch.cpp', 'escape_sequences.cpp', 'forked_child_linux.cpp', 'guard/folder_events.cpp',
  'guard/git_follower.cpp', 'guard/guard_loop.cpp', 'guard/guard_process.cpp',
  'guard/guard_tree.cpp', 'guard/mounter.cpp', 'guard/open_files.cpp', 'name_server.cpp',
  'outer_limits.cpp', 'pipes_linux.cpp', 'pump.cpp', 'signals.cpp', 'streams.cpp',
  'stuck_child.cpp', 'supervisor.cpp', 'terminal.cpp', 'terminal_filter.cpp',
  dependencies: confine_dep))
