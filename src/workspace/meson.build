workspace_deps = [supervise_dep, digest_dep, dependency('threads')]
workspace_dep = declare_dependency(dependencies: workspace_deps, link_with: static_library('workspace',
  'apply.cpp', 'changes.cpp', 'copy.cpp', 'copy_file.cpp', 'copy_mode.cpp', 'copy_run.cpp',
  'folder_lifter.cpp', 'git_bounds.cpp', 'git_runner.cpp', 'overlay_probe.cpp', 'parallel.cpp',
  'patch.cpp', 'protect.cpp', 'repository.cpp', 'tree.cpp',
  dependencies: workspace_deps))
