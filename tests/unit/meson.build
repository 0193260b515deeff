doctest_main = declare_dependency(
  dependencies: [dependency('doctest'), cpp.find_library('rapidcheck')],
  link_with: static_library('doctest_main', 'main.cpp', override_options: 'optimization=0'))

# Each entry becomes build/tests/unit/test-NAME: [sources, dependencies].
unit_tests = {
  'ceiling': [['ceiling_test.cpp'], [policy_dep]],
  'core': [['base_test.cpp', 'filter_test.cpp', 'plan_test.cpp'], [runner_dep]],
  'macos': [['signals_macos_test.cpp', '../../src/supervise/signals_macos.cpp'], [base_dep]],
  'network': [['hosts_test.cpp', 'inspector_test.cpp', 'redactor_test.cpp', 'relay_test.cpp'], [network_dep]],
  'settings': [['settings_test.cpp'], [host_dep]],
}
foreach name, parts : unit_tests
  test(name, executable('test-' + name, parts[0], dependencies: [doctest_main, parts[1]],
    cpp_args: '-U_FORTIFY_SOURCE', override_options: 'optimization=0'))
endforeach

executable('weakened-conformance', 'weakened_conformance.cpp', dependencies: conformance_dep,
  link_args: program_link_args, override_options: 'optimization=1')

executable('canonical-json', 'canonical_json.cpp', dependencies: verify_parts_dep,
  cpp_args: '-U_FORTIFY_SOURCE', override_options: 'optimization=0')

executable('posix-proxy', 'posix_proxy.cpp', dependencies: posix_proxy_dep,
  cpp_args: '-U_FORTIFY_SOURCE', override_options: 'optimization=0')
