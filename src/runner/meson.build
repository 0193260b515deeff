runner_dep = declare_dependency(dependencies: [native_dep, image_dep, secrets_dep],
  link_with: static_library('runner',
  'aftercare.cpp', 'ceilings.cpp', 'receipt_file.cpp', 'rehearsal.cpp', 'runner.cpp',
  'rustc_wrapper.cpp',
  dependencies: native_dep))

lean_features = files('features_lean.cpp')

# Everything that a plain run does without.
full_deps = [
  container_dep,
  landlock_dep,
  sandbox_exec_dep,
  runner_dep,
  network_dep,
  workspace_dep,
]
full_runner_dep = declare_dependency(dependencies: full_deps,
  link_whole: static_library('features', 'backends_linux.cpp', 'features_full.cpp',
    'explain.cpp', 'explain_advice.cpp', 'explain_observer.cpp',
    dependencies: full_deps))
