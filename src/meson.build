source_root = include_directories('.')
json_dep = declare_dependency(dependencies: dependency('nlohmann_json'), compile_args: '-DJSON_NO_IO')

# Each folder uses only those before it: see tools/check_layers.py.
subdir('base')
subdir('policy')
subdir('host')
subdir('plan')
subdir('confine')
subdir('supervise')
subdir('network')
subdir('backend')
subdir('runner')
subdir('cli')
