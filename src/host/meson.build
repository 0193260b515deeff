host_deps = [policy_dep, dependency('libcap', static: static),
  dependency('expat', static: static), dependency('yaml-0.1', static: static),
  dependency('tomlplusplus').partial_dependency(includes: true)]
host_dep = declare_dependency(dependencies: host_deps, link_with: static_library('host',
  'env_files.cpp', 'hide_search.cpp','folder_scan.cpp', 'git_blobs.cpp', 'git_contents.cpp', 'git_disarmer.cpp', 'git_layout.cpp', 'git_obeyed.cpp',
  'git_originals.cpp', 'hostile_entry.cpp',
  'caller.cpp', 'facts.cpp', 'git.cpp', 'git_index.cpp', 'kernel.cpp', 'mounts.cpp', 'resolve.cpp', 'resolver.cpp',
  'special_files.cpp', 'toolchains.cpp',
  'git_config.cpp', 'settings.cpp', 'settings_keys.cpp', 'settings_urls.cpp',
  'settings_facts.cpp', 'settings_git.cpp', 'settings_lines.cpp', 'settings_site.cpp', 'settings_toml.cpp',
  'settings_tracked.cpp', 'settings_xml.cpp', 'settings_yaml.cpp','git_leftovers.cpp',
  dependencies: host_deps))
