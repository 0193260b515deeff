# Only compiled, so that the lint can read them. The tests build them against installed files.
static_library('clients', 'run.cpp', '../tests/library_client.cpp', include_directories: api_include,
  cpp_args: '-U_FORTIFY_SOURCE', override_options: 'optimization=0')
