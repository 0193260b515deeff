builtin_policies = files(
  'builtin/crates.json',
  'builtin/go.json',
  'builtin/limited.json',
  'builtin/maven.json',
  'builtin/npm.json',
  'builtin/nuget.json',
  'builtin/pypi.json',
  'builtin/read-only.json',
  'builtin/registries.json',
  'builtin/rubygems.json',
  'builtin/strict.json',
)

policy_tables = custom_target('tables',
  input: ['syscalls.json', 'toolchains.json', 'credentials.json', 'settings.json', builtin_policies],
  output: 'tables.cpp',
  command: [python, files('../tools/embed_policies.py'), '@OUTPUT@', '@INPUT@'])

install_data('policy.schema.json', 'receipt.schema.json', install_dir: 'share/cordon')
