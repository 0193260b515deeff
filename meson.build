project('cordon', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'b_pie=true', 'b_colorout=auto',
                    'warning_level=2', 'werror=true'])

cpp = meson.get_compiler('cpp')
python = find_program('python3')

subdir('policies')
if host_machine.system() == 'darwin'
  subdir('src/macos')
  subdir_done()
endif

add_project_arguments(
  '-DCORDON_VERSION="@0@"'.format(meson.project_version()),
  '-D_FORTIFY_SOURCE=2', '-D_GLIBCXX_ASSERTIONS', '-fstack-protector-strong',
  '-ffunction-sections', '-fdata-sections', '-Wshadow', '-Wno-missing-field-initializers',
  cpp.get_supported_arguments('-fstack-clash-protection', '-fcf-protection'),
  language: 'cpp')
# Much of a start goes on mapping the program's pages, so smaller code is faster code here.
if cpp.get_id() == 'gcc'
  add_project_arguments('-fno-inline-functions', '--param=max-inline-insns-single=15',
    '-fno-align-functions', '-fno-align-jumps',
    '-fno-align-labels', language: 'cpp')
endif
# A compiler that the tests do not run may have warnings of its own; they must not stop a user's build.
if not (cpp.get_id() == 'gcc' and cpp.version().startswith('12.'))
  add_project_arguments('-Wno-error', language: 'cpp')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', '-Wl,--gc-sections',
  language: 'cpp')

# The programs are static PIEs: loading shared libraries would cost more than building the sandbox.
static = get_option('b_sanitize') == 'none'
program_link_args = static ? ['-static-pie'] : []

subdir('src')
subdir('man')
subdir('packaging')

cordon = executable('cordon', cordon_main, dependencies: cli_dep,
  link_args: program_link_args, install: true)
cordon_helper = executable('cordon-helper', helper_main, dependencies: helper_dep,
  link_args: program_link_args, install: true, install_dir: 'libexec/cordon')
executable('cordon-bwrap', bwrap_main, dependencies: bwrap_dep,
  link_args: program_link_args, install: true)

libcordon = shared_library('cordon', api_sources, dependencies: exchange_dep,
  include_directories: api_include, cpp_args: api_args, link_args: api_link_args,
  link_depends: api_symbols, soversion: 1, version: '1.0.0', install: true)
import('pkgconfig').generate(name: 'cordon', description: 'Runs commands in Linux sandboxes',
  libraries: ['-L${libdir}', '-lcordon'])
# Static even under a sanitizer, since it has to run in any root.
executable('cordon-probe', cordon_probe_sources, include_directories: source_root,
  link_args: '-static-pie', override_options: 'b_sanitize=none',
  install: true, install_dir: 'libexec/cordon')

if get_option('tests')
  subdir('examples')
  subdir('tests')
  subdir('tools/bench')
endif
