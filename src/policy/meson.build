core_parts += {
  'policy': {
    'all': files('address.cpp', 'ceiling.cpp', 'hide_pattern.cpp', 'hosts.cpp', 'options.cpp',
      'policy.cpp', 'read.cpp', 'receipt.cpp', 'request_rules.cpp', 'tables.cpp', 'values.cpp',
      'write.cpp'),
  },
}
