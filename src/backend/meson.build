native_dep = declare_dependency(dependencies: supervise_dep, link_with: static_library('native',
  'background_free.cpp', 'disk_layers.cpp', 'native.cpp', 'native_attempt.cpp', 'native_failure.cpp',
  dependencies: supervise_dep))

relocation_dep = declare_dependency(dependencies: supervise_dep,
  link_with: static_library('relocation', 'relocation.cpp', dependencies: supervise_dep))

landlock_dep = declare_dependency(dependencies: [native_dep, keeper_dep, relocation_dep],
  link_with: static_library('landlock', 'landlock.cpp', 'landlock_plan.cpp', dependencies: native_dep))

container_deps = [native_dep, image_dep, digest_dep]
container_dep = declare_dependency(dependencies: container_deps, link_with: static_library('container',
  'container.cpp', 'container_check.cpp', 'container_engine.cpp', 'container_guards.cpp',
  'container_init.cpp', 'container_mounts.cpp', 'container_moves.cpp', 'container_plan.cpp',
  'container_record.cpp', 'container_socket.cpp', 'container_ways.cpp',
  dependencies: container_deps))

sandbox_exec_dep = declare_dependency(dependencies: [relocation_dep, network_dep],
  link_with: static_library('sandbox_exec',
    'sandbox_exec.cpp', 'sandbox_exec_profile.cpp', 'sandbox_exec_rules.cpp',
    'sandbox_exec_start.cpp',
    '../supervise/child.cpp',
    dependencies: [relocation_dep, network_dep]))
