filters_dep = declare_dependency(dependencies: core_libraries + helper_libraries, link_with: [
  parts['intercept_parsers'], parts['proxy_messages'], parts['policy'], parts['tables'], parts['base']])

# Each NAME is NAME_fuzz.cpp, with its seeds in seeds/NAME/. tools/fuzz builds and runs them.
fuzz_targets = {
  'bwrap': bwrap_dep,
  'certificate_files': filters_dep,
  'changes': helper_dep,
  'checks': helper_dep,
  'dns': helper_dep,
  'hosts': core_dep,
  'http': helper_dep,
  'http1_filter': filters_dep,
  'http2_filter': filters_dep,
  'image': helper_dep,
  'mountinfo': core_dep,
  'options': core_dep,
  'policy': core_dep,
  'project': helper_dep,
  'redactor': helper_dep,
  'reply_scrubber': filters_dep,
  'request': helper_dep,
  'request_rules': filters_dep,
  'results': helper_dep,
  'settings': core_dep,
  'terminal': core_dep,
  'text': core_dep,
  'tls_hello': helper_dep,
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
