core_parts += {
  'cli': {
    'all': files('common.cpp', 'run.cpp'),
    'linux': files('lasting.cpp'),
  },
}
helper_parts += {
  'commands': {
    'all': files('batch.cpp', 'cache.cpp', 'complete.cpp', 'dispatch.cpp', 'proof.cpp',
      'state.cpp', 'verify.cpp', 'workspace.cpp'),
    'linux': files('image.cpp', 'sandboxes.cpp', 'serve_pool.cpp'),
  },
}
cordon_main = files(linux ? 'main.cpp' : 'macos_main.cpp')
helper_main = files('helper_main.cpp')
