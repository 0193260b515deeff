data = get_option('datadir')

install_data('../LICENSE', '../NOTICE', '../CHANGELOG.md', '../SECURITY.md', install_dir: data / 'doc/cordon')
install_subdir('../docs', strip_directory: true, install_dir: data / 'doc/cordon/docs')

install_data('apparmor-profile', install_dir: 'share/cordon')
install_data('allow-namespaces', install_dir: 'libexec/cordon')
install_data('../integrations/gitlab/cordon-gitlab', '../integrations/slurm/cordon-slurm',
  install_dir: get_option('bindir'))

install_data('completions/cordon.bash', rename: 'cordon', install_dir: data / 'bash-completion/completions')
install_data('completions/cordon.zsh', rename: '_cordon', install_dir: data / 'zsh/site-functions')
install_data('completions/cordon.fish', install_dir: data / 'fish/vendor_completions.d')
