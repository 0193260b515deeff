core_parts += {
  'image': {
    'all': files('reference.cpp'),
    'linux': files('layer_stack.cpp', 'root.cpp', 'root_folder.cpp', 'scaffold.cpp', 'settings.cpp',
      'store.cpp', 'tree.cpp'),
  },
}
helper_parts += {
  'image_import': {
    'linux': files('bundle.cpp', 'import.cpp', 'manifest.cpp', 'read_ahead.cpp', 'registry.cpp'),
  },
  'image_layers': {
    'linux': files('draft.cpp', 'export.cpp', 'frame.cpp', 'layer.cpp', 'own_image.cpp', 'pack.cpp',
      'saver.cpp', 'snapshot.cpp', 'stack_builder.cpp', 'tar.cpp'),
  },
}
