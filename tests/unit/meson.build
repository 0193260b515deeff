doctest_main = declare_dependency(
  dependencies: [dependency('doctest'), cpp.find_library('rapidcheck')],
  link_with: static_library('doctest_main', 'main.cpp', override_options: 'optimization=0'))

# Each entry becomes build/tests/unit/test-NAME: [sources, dependencies].
unit_tests = {
  'ceiling': [['ceiling_test.cpp'], [core_dep]],
  'core': [['base_test.cpp', 'filter_test.cpp'], [helper_dep]],
  'detection': [['detection_test.cpp'], [helper_dep]],
  'folder-events': [['folder_events_test.cpp'], [core_dep]],
  'git-files': [['git_files_test.cpp'], [core_dep]],
  'macos': [['signals_macos_test.cpp', '../../src/supervise/signals_macos.cpp'], [core_dep]],
  'network': [['hosts_test.cpp', 'inspector_test.cpp', 'redactor_test.cpp', 'relay_test.cpp', 'requests_test.cpp'], [helper_dep]],
  'plan': [['backend_rules_test.cpp', 'plan_test.cpp', 'policy_test.cpp'], [helper_dep]],
  'verify': [['verify_test.cpp', 'workspace_test.cpp'], [helper_dep]],
  'settings': [['settings_test.cpp'], [core_dep]],
}
foreach name, unit : unit_tests
  test(name, executable('test-' + name, unit[0], dependencies: [doctest_main, unit[1]],
    cpp_args: '-U_FORTIFY_SOURCE', override_options: 'optimization=0'))
endforeach

executable('weakened-conformance', 'weakened_conformance.cpp', dependencies: helper_dep,
  link_args: program_link_args, override_options: 'optimization=1')

# The proxy as macOS has it.
executable('posix-proxy', 'posix_proxy.cpp', helper_parts['proxy_system']['darwin'],
  link_with: [parts['proxy'], parts['proxy_messages']], dependencies: [core_dep, helper_libraries],
  cpp_args: '-U_FORTIFY_SOURCE', override_options: 'optimization=0')
