helper_parts += {
  'proxy': {
    'all': files('loopback_proxy.cpp', 'relay_process.cpp', 'dns/host_resolver.cpp',
      'proxy/connection.cpp', 'proxy/dialer.cpp', 'proxy/event_loop.cpp', 'proxy/flow.cpp',
      'proxy/http.cpp', 'proxy/inspector.cpp', 'proxy/journal.cpp', 'proxy/relay_server.cpp',
      'proxy/sockets.cpp', 'proxy/tls_hello.cpp'),
  },
  'proxy_system': {
    'linux': files('dns/host_resolver_linux.cpp', 'proxy/system_linux.cpp'),
    'darwin': files('dns/host_resolver_posix.cpp', 'proxy/system_posix.cpp'),
  },
  'netns': {
    'linux': files('relay.cpp', 'dns/transports.cpp', 'netns/gateway.cpp', 'netns/links.cpp', 'netns/namespace.cpp',
      'netns/service_network.cpp'),
  },
}
