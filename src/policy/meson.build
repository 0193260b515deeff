policy_deps = [base_dep, dependency('libmd', static: static)]
policy_dep = declare_dependency(dependencies: policy_deps, link_with: static_library('policy',
  'address.cpp', 'ceiling.cpp', 'hide_pattern.cpp', 'hosts.cpp', 'options.cpp', 'policy.cpp',
  'read.cpp', 'receipt.cpp', 'values.cpp', 'write.cpp',
  policy_tables,
  dependencies: policy_deps))
