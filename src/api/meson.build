api_sources = files('cordon.cpp')
api_symbols = files('libcordon.map')
api_include = include_directories('../../include')

# The library finds cordon-helper from its own place, so an installed tree can be moved.
libdir_to_libexec = 'libexec/cordon'
foreach part : get_option('libdir').split('/')
  libdir_to_libexec = '..' / libdir_to_libexec
endforeach
api_args = ['-DCORDON_LIBDIR_TO_LIBEXEC="@0@"'.format(libdir_to_libexec)]
api_link_args = ['-Wl,--version-script=' + meson.current_source_dir() / 'libcordon.map']

install_headers('../../include/cordon/cordon.h', '../../include/cordon/cordon.hpp',
  '../../include/cordon/policy.hpp', subdir: 'cordon')
