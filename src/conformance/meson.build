cordon_probe_sources = files('../base/base64.cpp', 'probe/files.cpp', 'probe/limits.cpp',
  'probe/main.cpp', 'probe/processes.cpp', 'probe/sockets.cpp', 'probe/system_linux.cpp')

# The cases are tables that run once, and optimising them would only slow the build.
conformance_dep = declare_dependency(dependencies: full_runner_dep, link_with: static_library('conformance',
  'cases_commits.cpp', 'cases_copies.cpp', 'cases_credentials.cpp', 'cases_environment.cpp',
  'cases_files.cpp', 'cases_guards.cpp', 'cases_kernel.cpp', 'cases_leaks.cpp', 'cases_limits.cpp',
  'cases_processes.cpp', 'cases_rustc_wrapper.cpp', 'cases_settings.cpp', 'cases_sockets.cpp',
  'conformance.cpp', 'doctor.cpp', 'doctor_linux.cpp', 'scene.cpp', 'verdict.cpp',
  dependencies: runner_dep, override_options: 'optimization=1'))
