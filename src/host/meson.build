core_parts += {
  'host': {
    'all': files('caller.cpp', 'certificates.cpp', 'elf.cpp', 'env_files.cpp', 'facts.cpp', 'hide_search.cpp', 'launchers.cpp',
      'mounts.cpp', 'shared_libraries.cpp',
      'resolve.cpp', 'resolver.cpp', 'row_search.cpp', 'ssh_config.cpp', 'toolchains.cpp'),
    'linux': files('kernel.cpp', 'special_files.cpp'),
    'darwin': files('special_files_macos.cpp'),
  },
  'host_git': {
    'all': files('git/config.cpp', 'git/contents.cpp', 'git/sanitizer.cpp',
      'git/sanitizer_repositories.cpp', 'git/facts.cpp', 'git/folder_scan.cpp',
      'git/untrusted_entry.cpp', 'git/index.cpp', 'git/layout.cpp', 'git/commit_recovery.cpp',
      'git/configured_paths.cpp', 'git/quarantine.cpp', 'git/pointers.cpp', 'git/variables.cpp'),
  },
  'settings': {
    'all': files('settings/facts.cpp', 'settings/git.cpp', 'settings/java.cpp', 'settings/lines.cpp',
      'settings/rebuild.cpp', 'settings/site.cpp', 'settings/urls.cpp'),
    'linux': files('settings/xml.cpp', 'settings/yaml.cpp'),
    'darwin': files('settings/macos.cpp'),
  },
  'toml': {
    'all': files('settings/toml.cpp'),
  },
}
