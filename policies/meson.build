builtin_policies = files(
  'builtin/limited.json',
  'builtin/read-only.json',
  'builtin/strict.json',
)

policy_tables = custom_target('tables',
  input: ['syscalls.json', 'toolchains.json', 'credentials.json', builtin_policies],
  output: 'tables.cpp',
  command: [python, files('../tools/embed_policies.py'), '@OUTPUT@', '@INPUT@'])

install_data('policy.schema.json', 'receipt.schema.json', install_dir: 'share/cordon')
