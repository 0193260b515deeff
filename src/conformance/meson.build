helper_parts += {
  'conformance': {
    'all': files('conformance.cpp', 'doctor.cpp', 'fixture.cpp', 'cases/credentials.cpp',
      'cases/files.cpp', 'cases/guards.cpp', 'cases/kernel.cpp', 'cases/limits.cpp',
      'cases/processes.cpp', 'cases/rustc_wrapper.cpp', 'cases/sockets.cpp'),
    'linux': files('cases/entering.cpp', 'doctor_linux.cpp', 'doctor_tools.cpp', 'doctor_view.cpp'),
    'darwin': files('doctor_macos.cpp'),
  },
}
probe_sources = files('../base/base64.cpp', 'probe/files.cpp', 'probe/main.cpp',
  'probe/processes.cpp', 'probe/sockets.cpp', linux ? 'probe/system_linux.cpp' : 'probe/system_macos.cpp')
