workspace_deps = [supervise_dep, digest_dep, dependency('threads')]
workspace_dep = declare_dependency(dependencies: workspace_deps, link_with: static_library('workspace',
  'apply.cpp', 'apply_notes.cpp', 'changes.cpp', 'changes_folder.cpp', 'conflicts.cpp', 'copy.cpp',
  'copy_file.cpp', 'copy_grants.cpp', 'copy_mode.cpp', 'copy_run.cpp', 'copy_tree.cpp',
  'disarm_after_kill.cpp', 'file_digests.cpp', 'folder_lifter.cpp', 'git_bounds.cpp',
  'git_data.cpp', 'git_lock.cpp', 'git_plumbing.cpp', 'git_proof.cpp', 'git_record.cpp',
  'git_return.cpp', 'git_runner.cpp', 'interruption.cpp', 'keep.cpp', 'kept_commits.cpp',
  'large_patch.cpp', 'line_diff.cpp', 'mask_layer.cpp', 'obeyed_changes.cpp', 'overlay_linux.cpp',
  'parallel.cpp', 'patch.cpp', 'private_git.cpp', 'private_git_run.cpp', 'protect.cpp',
  'record.cpp', 'repository.cpp', 'return_index.cpp', 'return_objects.cpp', 'return_refs.cpp',
  'return_repository.cpp', 'system_linux.cpp', 'tree.cpp',
  dependencies: workspace_deps))
