verify_deps = [runner_dep, workspace_dep]
verify_parts_dep = declare_dependency(dependencies: verify_deps,
  link_with: static_library('verify',
    'artifacts.cpp', 'baseline.cpp', 'build_files.cpp', 'build_id_linux.cpp',
    'canonical_json.cpp', 'changed_lists.cpp', 'checks.cpp',
    'choose_checks.cpp', 'detect.cpp', 'detect_compiled.cpp', 'detect_node.cpp', 'detect_python.cpp',
    'glob.cpp', 'identity.cpp', 'judge.cpp', 'junit.cpp', 'output.cpp', 'progress.cpp',
    'project_files.cpp', 'report.cpp', 'scene.cpp',
    'service_probe.cpp', 'service_process.cpp', 'service_request.cpp', 'services_linux.cpp',
    'setup_hosts.cpp', 'subject.cpp', 'suite.cpp', 'test_files.cpp',
    'verify.cpp',
    dependencies: verify_deps))
verify_dep = declare_dependency(dependencies: [verify_parts_dep, full_runner_dep],
  link_args: '-Wl,--build-id')
