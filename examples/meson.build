# Only compiled, so that the lint can read them. The tests build them against installed files.
add_languages('c', native: false)
static_library('clients', 'run.c', 'run.cpp', '../tests/support/library_client.cpp',
  include_directories: api_include,
  cpp_args: '-U_FORTIFY_SOURCE', override_options: ['optimization=0', 'unity=off'])
