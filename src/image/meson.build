core_parts += {
  'image': {
    'all': files('reference.cpp'),
    'linux': files('root.cpp', 'settings.cpp', 'store.cpp', 'tree.cpp'),
  },
}
helper_parts += {
  'image_import': {
    'linux': files('bundle.cpp', 'import.cpp', 'layer.cpp', 'manifest.cpp', 'tar.cpp'),
  },
}
