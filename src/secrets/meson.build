core_parts += {
  'secrets': {
    'all': files('redactor.cpp', 'secrets.cpp'),
  },
}
