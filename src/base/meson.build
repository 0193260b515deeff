base_dep = declare_dependency(
  include_directories: source_root,
  dependencies: json_dep,
  link_with: static_library('base',
    'base64.cpp', 'channel_linux.cpp', 'disk_reserve.cpp', 'error.cpp', 'file.cpp', 'json.cpp',
    'message.cpp', 'observe.cpp', 'path.cpp', 'platform_linux.cpp', 'process.cpp', 'scratch.cpp',
    'setup_bounds.cpp', 'text.cpp', 'units.cpp',
    include_directories: source_root, dependencies: json_dep))

crypto_dep = dependency('libcrypto', static: static)
digest_dep = declare_dependency(dependencies: [base_dep, crypto_dep],
  link_with: static_library('digest', 'digest.cpp', dependencies: [base_dep, crypto_dep]))
