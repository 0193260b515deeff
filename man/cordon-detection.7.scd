cordon-detection(7)

# NAME

cordon-detection - how cordon verify finds a project's tests and what they need

# DESCRIPTION

The checks of *cordon verify* are the command after *--*. Without one, they are
those of _cordon.json_. Without that file, Cordon detects them as this page
describes. Detection only reads files, and with *--base* it reads the base's.

Cordon looks for a project with tests at the top of the workspace, then in the
current folder, and then in each folder directly below the top. It passes over
folders of documents, examples and other people's code, such as _docs_ and
_vendor_. A folder may be a project of several kinds, and then each kind's tests
run.

If what Cordon finds is not how your project is tested, write a
*cordon-checks*(5) file.

# WHAT DECIDES THE VERDICT

The tests decide it, together with the stages that configure and compile them.
If no tests are found, or none of them runs, the reason is *nothing_to_run*.

The stages *lint*, *format* and *syntax* are advisory: their results are shown,
and decide nothing. So is *build* for JavaScript and Make, since the tests may
not need it. Lint and format stages are added only if the project has settings
for the tool, or its CI runs it. A linter that the project's own test command
runs is part of that command.

# KINDS OF PROJECT

The name of each kind is the one in the report's *detected*.

*cargo*
	_Cargo.toml_. *cargo test*, for the whole workspace unless that has
	*default-members*. Benchmarks are not built. Advisory: clippy and rustfmt.

*go*
	_go.mod_. *go test ./...* Advisory: golangci-lint or vet, and gofmt.

*maven*, *gradle*
	_pom.xml_ or _build.gradle_. The *test* goal, through the project's wrapper
	if it has one.

*meson*, *cmake*, *autotools*, *zig*
	The first of these whose files declare a test. For Meson and CMake, an
	option such as *FOO_BUILD_TESTS* is switched on, and the build goes to
	_.cordon-build_. Autotools runs _autogen.sh_ or *autoreconf* if there is no
	_configure_, and then *make check*. Zig runs *zig build test*.

*npm*, *pnpm*, *yarn*, *bun*
	_package.json_. The manager is the one that *packageManager* names, or else
	that of the lock file. It runs the script *test*, or one with a name such as
	*test:unit*. Without one, it runs that script in each workspace, or else
	*bun test* or *node --test*. With npm, a *posttest* script that audits or
	uploads is left out. Advisory: the scripts *typecheck*, *build*,
	*lint* and *format:check*.

*python*
	A project with _manage.py_ runs Django's tests, unless it is set up for
	pytest. Otherwise, if _tox.ini_, the _Makefile_ or the CI has exactly one call
	of pytest, unittest or a test script, Cordon follows that. Of pytest's
	arguments it keeps those that choose tests. Otherwise it runs pytest if the
	project or a test asks for that, and else _runtests.py_ or unittest.

	The Python is that of _.venv_, _venv_, Poetry's environment, or *PATH*. C
	extensions are built in place. Advisory: a syntax check, ruff, flake8 and
	black.

*ruby*
	RSpec for _spec/_. For _test/_, *rake test*, or the files themselves if there
	is no such task. They run under Bundler if it has every gem, and otherwise
	with the gems that are installed. Advisory: RuboCop.

*php*
	PHPUnit or Pest, or Composer's *test* script if there is no _phpunit.xml_. If
	the packages for development cannot be installed, a PHPUnit on *PATH* runs
	without them, provided that the project allows its version.

*perl*
	*prove* on _t/_, after a build if the distribution needs one.

These are used only if none of the above has tests, and only the first that
applies:

*lua*, *bats*
	busted, or a script such as _test.lua_ or _t/test.lua_; the _.bats_ files at the top or in a folder of tests.
	A _Makefile_ whose test target does more than call them goes first.

*make*
	A target such as *test* or *check*, in the _Makefile_, in a file that it
	includes by a name with no variable, or in _test/Makefile_. One that starts
	with *docker* or *podman* is passed over. The default
	target is built first, unless it has a name such as *docs* or *install*. In a
	tree that has compiled files, everything is made again, and that build is not
	advisory. Advisory: the targets *lint* and *format-check*.

*script*
	A script such as _test.sh_, _run-tests_, _script/test_ or _tests/run.sh_.

*make*, *cmake*
	A test program that the build makes and does not run: a target such as *test*
	that only compiles, or each executable of CMake with "test" in its name. The
	sources of the tests have to hold assertions.

# DEPENDENCIES

Stages run offline. They use the dependencies that are already installed, and
never change them: _node_modules_, a virtualenv, _vendor_, and the caches of
your toolchains. A virtualenv that is committed to git is never treated as
installed.

In a linked git worktree, the stages use the dependencies that are installed in
the main checkout. An editable Python install then points to the worktree's
code.

Setup installs what is missing, from the hosts that you name with
*--setup-allow*. What it installs is not added to your project or your home.

JavaScript
	The manager's own install, by the lock file. Corepack supplies pnpm or Yarn if
	the one on *PATH* is missing, or is not of the major version that
	*packageManager* names.

Python
	*uv sync* or *poetry install* if the project has that tool's lock file and
	the tool is there, and otherwise pip. It installs the project, its
	dependencies, what tox's *[testenv]* asks for, and each requirements file,
	extra, dependency group or Poetry group that has a name such as *test* or
	*dev* or that holds pytest.

Others
	*cargo fetch*, *go mod download*, Maven, Gradle, Meson's subprojects, *zig
	build --fetch*, Bundler, Composer, cpanm and LuaRocks.

A package that is declared and that the tests do not use, such as a linter, need
not be installed. The reason is *dependencies_missing* if:

- a program that a detected stage starts is not installed;
- setup cannot install what the tests need;
- a test cannot load a package that the project declares (one that it does not
  declare is a failure);
- the project declares a pytest plugin that is not installed, and without which
  pytest might skip tests; or
- a stage fails while a submodule listed in _.gitmodules_ is empty.

If the file system of _/var/tmp_ does not support overlays, whatever setup adds
to an existing toolchain cache does not reach the later stages.

# SEE ALSO

*cordon-verify*(1), *cordon-verify*(7), *cordon-checks*(5), *cordon-results*(7)
