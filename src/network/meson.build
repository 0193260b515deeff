helper_parts += {
  'proxy': {
    'all': files('loopback_proxy.cpp', 'relay_process.cpp', 'dns/host_resolver.cpp',
      'proxy/connection.cpp', 'proxy/dialer.cpp', 'proxy/event_loop.cpp', 'proxy/flow.cpp',
      'proxy/handover.cpp', 'proxy/inspector.cpp', 'proxy/relay_server.cpp',
      'proxy/sockets.cpp', 'proxy/tls_hello.cpp'),
  },
  'proxy_messages': {'all': files('proxy/http.cpp', 'proxy/journal.cpp')},
  'proxy_system': {
    'linux': files('dns/host_resolver_linux.cpp', 'proxy/system_linux.cpp'),
    'darwin': files('dns/host_resolver_posix.cpp', 'proxy/system_posix.cpp'),
  },
  'intercept_parsers': {
    'linux': files('intercept/certificate_files.cpp', 'intercept/http1_filter.cpp',
      'intercept/http1_message.cpp', 'intercept/http2_filter.cpp', 'intercept/reply_scrubber.cpp',
      'intercept/request_gate.cpp', 'intercept/request_log.cpp', 'intercept/websocket_scrubber.cpp'),
  },
  'interceptor': {
    'linux': files('confinement.cpp', 'intercept/authority.cpp', 'intercept/host_trust.cpp',
      'intercept/interceptor.cpp', 'intercept/sandbox_trust.cpp', 'intercept/session.cpp',
      'intercept/tls_stream.cpp'),
  },
  'netns': {
    'linux': files('relay.cpp', 'dns/transports.cpp', 'netns/gateway.cpp', 'netns/links.cpp', 'netns/namespace.cpp',
      'netns/service_network.cpp'),
  },
}
