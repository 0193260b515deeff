source_root = include_directories('.')

# A part is a list of sources for `all` systems, for `linux` and for `darwin`. Each part is compiled
# as one unit, so names in unnamed namespaces have to be unique within it.
# `cordon` links the core parts, which are all that a plain run needs. `cordon-helper` links both.
core_parts = {'tables': {'all': [policy_tables]}}
helper_parts = {}

# Each folder uses only those before it: see tools/check_layers.py.
foreach folder : ['base', 'policy', 'host', 'plan', 'confine', 'supervise', 'secrets', 'network',
                  'workspace', 'image', 'backend', 'runner', 'verify', 'conformance', 'cli', 'bwrap']
  subdir(folder)
endforeach

core_libraries = [
  declare_dependency(include_directories: source_root, compile_args: '-DJSON_NO_IO'),
  dependency('nlohmann_json'),
  dependency('tomlplusplus').partial_dependency(includes: true, compile_args: not linux),
]
helper_libraries = [dependency('threads'), dependency('libevent_core', static: static)]
if linux
  foreach name : ['expat', 'libcap', 'libmd', 'libseccomp', 'yaml-0.1']
    core_libraries += dependency(name, static: static)
  endforeach
  foreach name : ['libcares', 'libssl', 'libcrypto', 'libnghttp2', 'libnl-route-3.0', 'libzstd', 'zlib']
    helper_libraries += dependency(name, static: static)
  endforeach
  # Not libarchive's pkg-config file, which would ask for the libraries of every format.
  helper_libraries += cpp.find_library('archive', static: static)
endif

# These parts have loops over large inputs. The others mostly wait for the kernel, so they are built
# with -O1, which takes a third less time.
busy_parts = ['base', 'changes', 'digest', 'host', 'host_git', 'intercept_parsers', 'plan',
              'policy', 'proxy', 'proxy_messages', 'secrets', 'supervise']
level = get_option('optimization')
lower_level = level == '2' ? '1' : level

parts = {}
foreach name, lists : core_parts + helper_parts
  sources = lists.get('all', []) + lists.get(host_machine.system(), [])
  if sources.length() > 0
    libraries = core_libraries + (name in helper_parts ? helper_libraries : [])
    headers = []
    foreach library : libraries
      headers += library.partial_dependency(compile_args: true, includes: true)
    endforeach
    parts += {name: static_library(name, sources, dependencies: headers,
      override_options: 'optimization=' + (name in busy_parts ? level : lower_level))}
  endif
endforeach

core = []
helper = []
foreach name, part : parts
  if name in core_parts
    core += part
  else
    helper += part
  endif
endforeach

helper_link_args = []
if linux
  compile_filters = executable('compile-filters', '../tools/compile_filters.cpp',
    link_with: [parts['seccomp'], parts['policy'], parts['tables'], parts['base']],
    dependencies: core_libraries)
  core += static_library('builtin_filters', dependencies: core_libraries, sources: custom_target(
    'builtin_filters', output: 'builtin_filters.cpp', capture: true, command: compile_filters))

  # Parts of c-ares, libevent, libnl and OpenSSL that Cordon never calls need NSS or shared
  # libraries, which a static program lacks.
  foreach name : static ? ['dlopen', 'getaddrinfo', 'gethostbyname', 'getprotobyname',
                           'getprotobynumber', 'getservbyname', 'getservbyport_r'] : []
    helper_link_args += '-Wl,--wrap=@0@,--undefined=abort,--defsym=__wrap_@0@=abort'.format(name)
  endforeach
  helper_link_args += '-Wl,--build-id'
endif

core_dep = declare_dependency(link_with: core, dependencies: core_libraries)
helper_dep = declare_dependency(link_with: helper + core, link_args: helper_link_args,
  dependencies: helper_libraries + core_libraries)
