cli_dep = declare_dependency(dependencies: runner_dep, link_with: static_library('cli',
  'common.cpp', 'run.cpp',
  dependencies: runner_dep))
cordon_main = [files('main.cpp'), lean_features]

helper_dep = [
  cli_dep,
  conformance_dep,
  full_runner_dep,
  pool_dep,
  verify_dep,
  image_import_dep,
]
helper_main = files(
  'batch.cpp',
  'complete.cpp',
  'dispatch.cpp',
  'helper_main.cpp',
  'lines.cpp',
  'serve_pool.cpp',
  'image.cpp',
  'proof.cpp',
  'state.cpp',
  'verify.cpp',
  'workspace.cpp',
)
