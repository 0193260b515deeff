core_parts += {
  'runner': {
    'all': files('altered_files.cpp', 'ceilings.cpp', 'hung_mounts.cpp', 'prepare.cpp', 'receipt_file.cpp', 'sandbox.cpp', 'runner.cpp',
      'jobserver.cpp', 'rustc_wrapper.cpp', 'setuid_cleanup.cpp', 'git_hints.cpp'),
  },
  'lasting': {
    'linux': files('lasting/command_policy.cpp', 'lasting/exec.cpp', 'lasting/names.cpp',
      'lasting/server.cpp', 'lasting/start.cpp'),
  },
}
helper_parts += {
  'features': {
    'all': files('features.cpp', 'npm_retries.cpp', 'pool/pool.cpp', 'pool/worker.cpp'),
    'linux': files('backends_linux.cpp', 'lasting/copy_files.cpp', 'lasting/pause.cpp',
      'lasting/snapshot.cpp',
      'pool/sandbox_tasks.cpp', 'explain/advice.cpp',
      'explain/explain.cpp', 'explain/observer.cpp', 'explain/variables.cpp'),
    'darwin': files('backends_macos.cpp'),
  },
  'exchange': {
    'all': files('pool/exchange.cpp', 'pool/request.cpp', 'pool/ticket.cpp'),
  },
}
