unit_directory = get_option('systemd_unit_directory')
configure_file(
  input: '../systemd/hostprof.service.in',
  output: 'hostprof.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: unit_directory,
)
install_man('hostprof.8')

# An installation over an earlier one must not replace the operator's settings.
meson.add_install_script('install-settings', files('../conf/hostprof.yaml'), get_option('sysconfdir'))

shared = get_option('datadir')
install_data('hostprof.bash', install_dir: shared / 'bash-completion/completions', rename: 'hostprof')
