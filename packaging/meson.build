data = get_option('datadir')

install_data('../README.md', '../LICENSE', '../NOTICE', '../CHANGELOG.md', '../SECURITY.md',
  install_dir: data / 'doc/cordon')
# The manual, and the files that it links to.
foreach folder : ['docs', 'examples', 'policies']
  install_subdir('..' / folder, strip_directory: true, exclude_files: 'meson.build',
    install_dir: data / 'doc/cordon' / folder)
endforeach

install_data('apparmor-profile', install_dir: 'share/cordon')
install_data('allow-namespaces', install_dir: 'libexec/cordon')
install_data('../integrations/gitlab/cordon-gitlab', '../integrations/slurm/cordon-slurm',
  install_dir: get_option('bindir'))

install_data('completions/cordon.bash', rename: 'cordon', install_dir: data / 'bash-completion/completions')
install_data('completions/cordon.zsh', rename: '_cordon', install_dir: data / 'zsh/site-functions')
install_data('completions/cordon.fish', install_dir: data / 'fish/vendor_completions.d')
