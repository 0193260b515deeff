# Each NAME.SECTION.scd in this folder is a page. The list is made when the build is set up.
scdoc = find_program('scdoc', native: true)
pages = run_command('find', meson.current_source_dir(), '-maxdepth', '1', '-name', '*.scd', '-printf', '%f\n', check: true)

foreach source : pages.stdout().split()
  page = source.substring(0, -4)
  custom_target(page, input: source, output: page, command: scdoc, feed: true, capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
endforeach
