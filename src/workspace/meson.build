helper_parts += {
  'copy': {
    'all': files('file_digests.cpp', 'interruption.cpp', 'locks.cpp', 'protect.cpp', 'tree.cpp',
      'copy/copy.cpp', 'copy/files.cpp', 'copy/workspace_copy.cpp'),
    'linux': files('folder_history_linux.cpp', 'system_linux.cpp', 'copy/folder_rename.cpp',
      'copy/overlay_linux.cpp'),
    'darwin': files('folder_history_macos.cpp', 'system_macos.cpp', 'copy/overlay_macos.cpp'),
  },
  'changes': {
    'all': files('changes/apply.cpp', 'changes/changes.cpp', 'changes/changes_folder.cpp',
      'changes/conflicts.cpp', 'changes/keep.cpp', 'changes/kept_commits.cpp',
      'changes/ignored.cpp', 'changes/line_diff.cpp', 'changes/patch.cpp', 'changes/selection.cpp'),
  },
  'commits': {
    'all': files('git/attributes.cpp', 'git/differences.cpp', 'git/index_listing.cpp',
      'git/plumbing.cpp', 'git/repository.cpp', 'commits/sanitize_after_kill.cpp',
      'commits/git_data.cpp', 'commits/git_record.cpp', 'commits/git_return.cpp',
      'commits/private_git.cpp', 'commits/return_index.cpp', 'commits/return_objects.cpp',
      'commits/return_refs.cpp', 'commits/return_repository.cpp'),
  },
}
