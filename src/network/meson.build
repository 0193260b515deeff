# The lean program has these too: it writes the receipt of a run that it refuses.
secrets_dep = declare_dependency(dependencies: supervise_dep,
  link_with: static_library('secrets', 'redactor.cpp', 'secrets.cpp', dependencies: supervise_dep))

network_deps = [secrets_dep, dependency('libcares', static: static),
                dependency('libnl-route-3.0', static: static)]

# Parts of c-ares and libnl that Cordon never calls refer to NSS, which a static program lacks.
without_nss = []
foreach name : static ? ['getaddrinfo', 'getprotobyname', 'getprotobynumber', 'getservbyname',
                         'getservbyport_r'] : []
  without_nss += '-Wl,--wrap=@0@,--defsym=__wrap_@0@=abort'.format(name)
endforeach

# What needs only POSIX, given one of the two sets of seams below.
proxy = static_library('proxy',
  'connection.cpp', 'dialer.cpp', 'doorman.cpp', 'event_loop.cpp', 'flow.cpp', 'host_resolver.cpp',
  'http.cpp', 'inspector.cpp', 'journal.cpp', 'loopback_proxy.cpp', 'relay_process.cpp',
  'relay_server.cpp', 'sockets.cpp', 'tls_hello.cpp',
  dependencies: secrets_dep)

network_dep = declare_dependency(dependencies: network_deps, link_args: without_nss,
  link_with: static_library('network',
    'event_loop_linux.cpp', 'host_resolver_linux.cpp', 'system_linux.cpp',
    'gateway.cpp', 'links.cpp', 'namespace.cpp', 'namespace_server.cpp', 'relay.cpp',
    'service_network.cpp',
    link_with: proxy, dependencies: network_deps))

# As macOS has it, so that the tests can run that here.
posix_proxy_dep = declare_dependency(dependencies: [secrets_dep, dependency('threads')],
  link_with: static_library('posix_proxy',
    'event_loop_posix.cpp', 'host_resolver_posix.cpp', 'system_posix.cpp',
    link_with: proxy, dependencies: secrets_dep, build_by_default: false))
