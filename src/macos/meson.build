# All that the macOS build has. None of these files may reach a header of Linux's.
portable = {
  'base': ['base64', 'channel_macos', 'digest', 'error', 'file', 'json', 'message', 'observe_macos',
    'path', 'platform_macos', 'process', 'scratch', 'text', 'units',
    'disk_reserve', 'setup_bounds'],
  'policy': ['address', 'ceiling', 'hide_pattern', 'hosts', 'options', 'policy', 'read', 'receipt',
    'values', 'write'],
  'host': ['env_files', 'hide_search','mounts','folder_scan', 'git_blobs', 'git_contents', 'git_disarmer', 'git_layout', 'git_obeyed',
    'git_originals', 'hostile_entry',
    'caller', 'facts', 'git', 'git_index', 'resolve', 'resolver', 'special_files_macos', 'toolchains',
    'git_config', 'settings', 'settings_keys', 'settings_urls',
    'settings_facts', 'settings_git', 'settings_lines', 'settings_macos', 'settings_site', 'settings_toml',
    'settings_tracked','git_leftovers'],
  'plan': ['accounts', 'copy_views', 'environment', 'files', 'layout', 'limit_view', 'planner', 'settings'],
  'supervise': ['child', 'forked_child_macos', 'pipes_macos', 'pump', 'signals_macos', 'streams',
    'stuck_child', 'terminal', 'terminal_filter', 'escape_sequences'],
  'network': ['connection', 'dialer', 'doorman', 'event_loop', 'event_loop_posix', 'flow',
    'host_resolver', 'host_resolver_posix', 'http', 'inspector', 'journal', 'loopback_proxy',
    'redactor', 'relay_process', 'relay_server', 'secrets', 'sockets', 'system_posix', 'tls_hello'],
  'workspace': ['changes_folder', 'copy_grants', 'large_patch', 'line_diff', 'mask_layer', 'record',
    'obeyed_changes',
    'apply', 'apply_notes', 'changes', 'conflicts', 'copy', 'copy_file', 'copy_mode',
    'copy_run', 'copy_tree', 'file_digests', 'git_bounds', 'git_runner', 'interruption', 'keep',
    'overlay_macos', 'parallel', 'patch', 'protect', 'repository', 'system_macos', 'tree',
    'git_data', 'git_lock', 'git_plumbing', 'git_record', 'git_return', 'kept_commits',
    'private_git', 'private_git_run', 'return_index', 'return_objects', 'return_refs',
    'return_repository', 'disarm_after_kill', 'git_proof'],
  'image': ['reference'],
  'backend': ['relocation', 'sandbox_exec', 'sandbox_exec_profile', 'sandbox_exec_rules',
    'sandbox_exec_start'],
  'runner': ['aftercare', 'ceilings', 'features_full', 'features_macos', 'receipt_file', 'runner',
    'rehearsal', 'rustc_wrapper'],
  'runner/pool': ['cancel', 'exchange', 'pool', 'request', 'system_macos', 'ticket', 'worker'],
  'verify': ['artifacts', 'baseline', 'build_files', 'build_id_macos', 'canonical_json',
    'changed_lists', 'checks', 'choose_checks', 'detect', 'detect_compiled', 'detect_node',
    'detect_python', 'glob', 'identity', 'judge', 'junit', 'output', 'progress', 'project_files',
    'report', 'scene', 'services_macos', 'setup_hosts', 'subject', 'suite', 'test_files', 'verify'],
  'conformance': ['cases_copies',
    'cases_credentials', 'cases_environment', 'cases_files', 'cases_guards', 'cases_kernel',
    'cases_leaks', 'cases_limits', 'cases_processes', 'cases_rustc_wrapper', 'cases_settings', 'cases_sockets', 'conformance',
    'cases_commits', 'doctor', 'doctor_macos', 'scene', 'verdict'],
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
