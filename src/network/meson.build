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

network_dep = declare_dependency(dependencies: network_deps, link_args: without_nss,
  link_with: static_library('network',
  'connection.cpp', 'dialer.cpp', 'event_loop.cpp', 'flow.cpp', 'gateway.cpp', 'host_resolver.cpp',
  'http.cpp', 'inspector.cpp', 'journal.cpp', 'links.cpp', 'namespace.cpp',
  'relay.cpp', 'relay_server.cpp', 'service_network.cpp', 'sockets.cpp', 'tls_hello.cpp',
  dependencies: network_deps))
