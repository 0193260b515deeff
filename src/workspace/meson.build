helper_parts += {
  'copy': {
    'all': files('file_digests.cpp', 'interruption.cpp', 'locks.cpp', 'parallel.cpp', 'protect.cpp',
      'archive.cpp', 'tree.cpp', 'copy/copy.cpp', 'copy/copy_file.cpp', 'copy/copy_tree.cpp',
      'copy/grants.cpp', 'copy/mask_layer.cpp', 'copy/run.cpp', 'copy/workspace_copy.cpp'),
    'linux': files('system_linux.cpp', 'copy/folder_rename.cpp', 'copy/overlay_linux.cpp'),
    'darwin': files('system_macos.cpp', 'copy/overlay_macos.cpp'),
  },
  'changes': {
    'all': files('changes/apply.cpp', 'changes/apply_notes.cpp', 'changes/changes.cpp',
      'changes/changes_folder.cpp', 'changes/conflicts.cpp', 'changes/keep.cpp',
      'changes/kept_commits.cpp', 'changes/large_patch.cpp', 'changes/line_diff.cpp',
      'changes/obeyed_changes.cpp', 'changes/patch.cpp'),
  },
  'commits': {
    'all': files('git/bounds.cpp', 'git/output.cpp', 'git/plumbing.cpp', 'git/repository.cpp',
      'commits/new_repository.cpp', 'commits/disarm_after_kill.cpp', 'commits/git_data.cpp',
      'commits/git_proof.cpp', 'commits/git_record.cpp', 'commits/git_return.cpp',
      'commits/private_git.cpp', 'commits/private_git_run.cpp', 'commits/return_index.cpp',
      'commits/return_objects.cpp', 'commits/return_refs.cpp', 'commits/return_repository.cpp'),
  },
}
