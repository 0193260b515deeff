# Running an imported image needs no library, so `cordon` itself does it.
image_dep = declare_dependency(dependencies: supervise_dep, link_with: static_library('image',
  'moves.cpp', 'reference.cpp', 'root.cpp', 'settings.cpp', 'store.cpp', 'tree.cpp',
  dependencies: supervise_dep))

# Not libarchive's pkg-config file, which would ask for the libraries of every format.
import_deps = [image_dep, digest_dep, cpp.find_library('archive', static: static),
               dependency('zlib', static: static), dependency('libzstd', static: static)]
image_import_dep = declare_dependency(dependencies: import_deps,
  link_with: static_library('image_import',
    'bundle.cpp', 'import.cpp', 'layer.cpp', 'manifest.cpp', 'tar.cpp',
    dependencies: import_deps))
