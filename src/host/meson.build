host_deps = [policy_dep, dependency('libcap', static: static),
  dependency('expat', static: static), dependency('yaml-0.1', static: static),
  dependency('tomlplusplus').partial_dependency(includes: true)]
host_dep = declare_dependency(dependencies: host_deps, link_with: static_library('host',
  'caller.cpp', 'env_files.cpp', 'facts.cpp', 'folder_scan.cpp', 'git.cpp', 'git_blobs.cpp',
  'git_config.cpp', 'git_contents.cpp', 'git_disarmer.cpp', 'git_disarmer_repositories.cpp',
  'git_index.cpp', 'git_layout.cpp', 'git_leftovers.cpp', 'git_obeyed.cpp', 'git_originals.cpp',
  'hide_search.cpp', 'hostile_entry.cpp', 'kernel.cpp', 'mounts.cpp', 'resolve.cpp', 'resolver.cpp',
  'settings.cpp', 'settings_facts.cpp', 'settings_git.cpp', 'settings_keys.cpp',
  'settings_lines.cpp', 'settings_site.cpp', 'settings_toml.cpp', 'settings_tracked.cpp',
  'settings_urls.cpp', 'settings_xml.cpp', 'settings_yaml.cpp', 'special_files.cpp',
  'toolchains.cpp',
  dependencies: host_deps))
