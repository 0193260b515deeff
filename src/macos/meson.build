# The portable core. None of these files may reach a header of Linux's.
portable = {
  'base': ['base64', 'error', 'file', 'json', 'path', 'platform_macos', 'process', 'scratch', 'text',
           'units'],
  'policy': ['address', 'ceiling', 'hosts', 'options', 'policy', 'read', 'receipt', 'values', 'write'],
  'host': ['caller', 'facts', 'git', 'resolve', 'resolver', 'settings', 'toolchains'],
  'plan': ['accounts', 'environment', 'files', 'layout', 'limit_view', 'planner'],
  'supervise': ['child', 'pump', 'signals_macos', 'streams', 'terminal'],
  'network': ['redactor', 'secrets'],
  'workspace': ['protect'],
  'backend': ['sandbox_exec', 'sandbox_exec_profile'],
  'runner': ['aftercare', 'ceilings', 'features_macos', 'receipt_file', 'runner', 'rustc_wrapper'],
  'cli': ['common', 'macos_main', 'run', 'state'],
}
sources = [policy_tables]
foreach folder, names : portable
  foreach name : names
    sources += '..' / folder / name + '.cpp'
  endforeach
endforeach

executable('cordon', sources, include_directories: '..', dependencies: dependency('nlohmann_json'),
  cpp_args: ['-DCORDON_VERSION="@0@"'.format(meson.project_version()), '-DJSON_NO_IO',
             '-Wno-missing-field-initializers'],
  install: true)
