project('cordon', 'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'b_pie=true', 'b_colorout=auto',
                    'warning_level=2', 'werror=true', 'unity=on', 'unity_size=100'])

cpp = meson.get_compiler('cpp')
python = find_program('python3')

linux = host_machine.system() == 'linux'

add_project_arguments(
  '-DCORDON_VERSION="@0@"'.format(meson.project_version()),
  '-D_FORTIFY_SOURCE=2', '-D_GLIBCXX_ASSERTIONS', '-fstack-protector-strong',
  '-ffunction-sections', '-fdata-sections', '-Wshadow', '-Wno-missing-field-initializers',
  linux ? cpp.get_supported_arguments('-fstack-clash-protection', '-fcf-protection') : [],
  language: 'cpp')
# This keeps the checkout's path out of __FILE__, so every clone compiles to the same objects.
add_project_arguments('-fmacro-prefix-map=@0@/='.format(meson.project_build_root()), language: 'cpp')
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
if linux
  add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', '-Wl,--gc-sections',
    language: 'cpp')
endif

# The programs are static PIEs: loading shared libraries would cost more than building the sandbox.
static = linux and get_option('b_sanitize') == 'none'
program_link_args = static ? ['-static-pie'] : []

subdir('policies')
subdir('src')

executable('cordon', cordon_main, dependencies: linux ? core_dep : helper_dep,
  link_args: program_link_args, install: true)
# Static even under a sanitizer, since it has to run in any root.
executable('cordon-probe', probe_sources, include_directories: source_root,
  link_args: linux ? ['-static-pie'] : [], override_options: 'b_sanitize=none',
  install: true, install_dir: 'libexec/cordon')
if not linux
  subdir_done()
endif

subdir('src/api')
subdir('man')
subdir('packaging')

executable('cordon-helper', helper_main, dependencies: helper_dep,
  link_args: program_link_args, install: true, install_dir: 'libexec/cordon')
bwrap_dep = declare_dependency(dependencies: core_dep,
  link_with: [static_library('bwrap', bwrap_sources, dependencies: core_libraries), parts['landlock']])
executable('cordon-bwrap', bwrap_main, dependencies: bwrap_dep,
  link_args: program_link_args, install: true)

libcordon = shared_library('cordon', api_sources, dependencies: core_libraries,
  link_with: [parts['exchange'], parts['policy'], parts['tables'], parts['base']],
  include_directories: api_include, cpp_args: api_args, link_args: api_link_args,
  link_depends: api_symbols, soversion: 1, version: '1.0.0', install: true)
import('pkgconfig').generate(name: 'cordon', description: 'Runs commands in Linux sandboxes',
  libraries: ['-L${libdir}', '-lcordon'])

if get_option('tests')
  subdir('examples')
  subdir('tests')
  subdir('tools/bench')
endif
