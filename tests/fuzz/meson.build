# Each NAME is NAME_fuzz.cpp, with its seeds in seeds/NAME/. tools/fuzz builds and runs them.
fuzz_targets = {
  'bwrap': bwrap_dep,
  'changes': workspace_dep,
  'checks': verify_parts_dep,
  'dns': network_dep,
  'hosts': policy_dep,
  'http': network_dep,
  'image': [image_import_dep, container_dep],
  'mountinfo': host_dep,
  'options': policy_dep,
  'policy': policy_dep,
  'project': verify_parts_dep,
  'redactor': network_dep,
  'request': exchange_dep,
  'settings': host_dep,
  'terminal': supervise_dep,
  'text': base_dep,
  'tls_hello': network_dep,
}

foreach name, needs : fuzz_targets
  if get_option('fuzz')
    executable('fuzz-' + name, name + '_fuzz.cpp', dependencies: needs, link_args: '-fsanitize=fuzzer')
  else
    # Only compiled, so that it keeps building and the lint can read it.
    static_library('fuzz-' + name, name + '_fuzz.cpp', dependencies: needs,
      cpp_args: '-U_FORTIFY_SOURCE', override_options: 'optimization=0')
  endif
endforeach
