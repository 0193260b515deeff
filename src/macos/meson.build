# All that the macOS build has. None of these files may reach a header of Linux's.
portable = {
  'base': ['base64', 'channel_macos', 'digest', 'disk_reserve', 'error', 'file', 'json', 'message',
    'observe_macos', 'path', 'platform_macos', 'process', 'scratch', 'setup_bounds', 'text', 'units'],
  'policy': ['address', 'ceiling', 'hide_pattern', 'hosts', 'options', 'policy', 'read', 'receipt',
    'values', 'write'],
  'host': ['caller', 'env_files', 'facts', 'folder_scan', 'git', 'git_blobs', 'git_config',
    'git_contents', 'git_disarmer', 'git_disarmer_repositories', 'git_index', 'git_layout',
    'git_leftovers', 'git_obeyed', 'git_originals', 'hide_search', 'hostile_entry', 'mounts',
    'resolve', 'resolver', 'settings', 'settings_facts', 'settings_git', 'settings_keys',
    'settings_lines', 'settings_macos', 'settings_site', 'settings_toml', 'settings_tracked',
    'settings_urls', 'special_files_macos', 'toolchains'],
  'plan': ['accounts', 'copy_views', 'environment', 'files', 'layout', 'limit_view', 'planner',
    'settings'],
  'supervise': ['child', 'escape_sequences', 'forked_child_macos', 'pipes_macos', 'pump',
    'signals_macos', 'streams', 'stuck_child', 'terminal', 'terminal_filter'],
  'network': ['connection', 'dialer', 'doorman', 'event_loop', 'event_loop_posix', 'flow',
    'host_resolver', 'host_resolver_posix', 'http', 'inspector', 'journal', 'loopback_proxy',
    'redactor', 'relay_process', 'relay_server', 'secrets', 'sockets', 'system_posix', 'tls_hello'],
  'workspace': ['apply', 'apply_notes', 'changes', 'changes_folder', 'conflicts', 'copy',
    'copy_file', 'copy_grants', 'copy_mode', 'copy_run', 'copy_tree', 'disarm_after_kill',
    'file_digests', 'git_bounds', 'git_data', 'git_lock', 'git_plumbing', 'git_proof', 'git_record',
    'git_return', 'git_runner', 'interruption', 'keep', 'kept_commits', 'large_patch', 'line_diff',
    'mask_layer', 'obeyed_changes', 'overlay_macos', 'parallel', 'patch', 'private_git',
    'private_git_run', 'protect', 'record', 'repository', 'return_index', 'return_objects',
    'return_refs', 'return_repository', 'system_macos', 'tree'],
  'image': ['reference'],
  'backend': ['relocation', 'sandbox_exec', 'sandbox_exec_profile', 'sandbox_exec_rules',
    'sandbox_exec_start'],
  'runner': ['aftercare', 'ceilings', 'features_full', 'features_macos', 'receipt_file',
    'rehearsal', 'runner', 'rustc_wrapper'],
  'runner/pool': ['cancel', 'exchange', 'pool', 'request', 'system_macos', 'ticket', 'worker'],
  'verify': ['artifacts', 'baseline', 'build_files', 'build_id_macos', 'canonical_json',
    'changed_lists', 'checks', 'choose_checks', 'detect', 'detect_compiled', 'detect_node',
    'detect_python', 'glob', 'identity', 'judge', 'junit', 'output', 'progress', 'project_files',
    'report', 'scene', 'services_macos', 'setup_hosts', 'subject', 'suite', 'test_files', 'verify'],
  'conformance': ['cases_commits', 'cases_copies', 'cases_credentials', 'cases_environment',
    'cases_files', 'cases_guards', 'cases_kernel', 'cases_leaks', 'cases_limits', 'cases_processes',
    'cases_rustc_wrapper', 'cases_settings', 'cases_sockets', 'conformance', 'doctor',
    'doctor_macos', 'scene', 'verdict'],
  'cli': ['batch', 'common', 'complete', 'dispatch', 'lines', 'macos_main', 'proof', 'run', 'state',
    'verify', 'workspace'],
}
sources = [policy_tables]
foreach folder, names : portable
  foreach name : names
    sources += '..' / folder / name + '.cpp'
  endforeach
endforeach

arguments = ['-DCORDON_VERSION="@0@"'.format(meson.project_version()), '-DJSON_NO_IO',
             '-Wno-missing-field-initializers']
executable('cordon', sources, include_directories: '..', cpp_args: arguments,
  dependencies: [dependency('nlohmann_json'), dependency('tomlplusplus').partial_dependency(compile_args: true)],
  install: true)

probe_sources = ['../base/base64.cpp']
foreach name : ['files', 'limits', 'main', 'processes', 'sockets', 'system_macos']
  probe_sources += '../conformance/probe' / name + '.cpp'
endforeach
executable('cordon-probe', probe_sources, include_directories: '..', cpp_args: arguments,
  install: true, install_dir: 'libexec/cordon')
