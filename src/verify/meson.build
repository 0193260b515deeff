helper_parts += {
  'verify': {
    'all': files('glob.cpp', 'judge.cpp', 'setup_hosts.cpp', 'source_changes.cpp',
      'source_tree.cpp', 'suite.cpp',
      'suite_files.cpp', 'verify.cpp', 'report/identity.cpp', 'report/junit.cpp',
      'report/output.cpp', 'report/progress.cpp', 'report/report.cpp'),
    'linux': files('report/build_id_linux.cpp', 'services/process.cpp',
      'services/services_linux.cpp'),
    'darwin': files('report/build_id_macos.cpp', 'services/services_macos.cpp'),
  },
  'results': {
    'all': files('results/case_list.cpp', 'results/go.cpp', 'results/harnesses.cpp',
      'results/javascript.cpp', 'results/json_values.cpp', 'results/libtest.cpp',
      'results/output_reader.cpp', 'results/python.cpp', 'results/report_files.cpp',
      'results/runner_call.cpp', 'results/runners.cpp', 'results/stage_output.cpp',
      'results/stage_reader.cpp', 'results/summaries.cpp', 'results/tap.cpp',
      'results/test_names.cpp'),
    'linux': files('results/junit_xml_linux.cpp'),
    'darwin': files('results/junit_xml_macos.cpp'),
  },
  'baseline': {
    'all': files('baseline/baseline.cpp', 'baseline/build_files.cpp', 'baseline/inline_tests.cpp',
      'baseline/python_docs.cpp', 'baseline/rust_docs.cpp', 'baseline/source_items.cpp',
      'baseline/sparse_checkout.cpp', 'baseline/test_files.cpp', 'baseline/test_items.cpp',
      'baseline/test_programs.cpp'),
  },
  'cache': {
    'all': files('suite_runs.cpp', 'baseline/comparison.cpp', 'cache/cache.cpp',
      'cache/cached_suite.cpp', 'cache/kept_files.cpp', 'cache/kept_results.cpp', 'cache/store.cpp'),
    'linux': files('cache/use_watch_linux.cpp'),
    'darwin': files('cache/use_watch_macos.cpp'),
  },
  'detect': {
    'all': files('detect/checks.cpp', 'detect/project_files.cpp'),
  },
  'ecosystems': {
    'all': files('detect/c_builds.cpp', 'detect/commands.cpp', 'detect/compiled.cpp',
      'detect/detect.cpp', 'detect/makefile.cpp', 'detect/node.cpp', 'detect/perl.cpp',
      'detect/php.cpp', 'detect/python.cpp', 'detect/python_requirements.cpp', 'detect/ruby.cpp',
      'detect/scripts.cpp'),
  },
}
