cordon-verify(7)

# NAME

cordon-verify - how checks are found, what they see, and what --base restores

# DESCRIPTION

This page has the exact rules of *cordon verify*. *cordon-verify*(1) has its
options, its report and the reasons for each verdict. Each reason that is named
below goes with the verdict *not_run*, except *masked_failure*, which goes with
*fail*.

# FINDING THE CHECKS

The checks are the command after *--*. Without one, they are those of
_cordon.json_. Without that file, Cordon detects them. It looks for a project at
the top of the workspace, then in the current folder, and then in each folder
directly below the top.

Lint and format stages are added only if the project has settings for the tool,
or its CI runs the tool.

_Cargo.toml_
	Build and test. Lint and format: clippy and rustfmt.

_go.mod_
	Build, test and vet. Lint and format: golangci-lint and gofmt.

_pom.xml_, _build.gradle_
	Build and test.

_package.json_, with npm, pnpm or yarn
	Its *typecheck*, *build* and *test* scripts. Lint and format: its *lint* and
	*format:check* scripts.

Python
	A syntax check and pytest, run with _.venv_, _venv_ or the Python on *PATH*.
	Lint and format: ruff, flake8 and black.

_meson.build_, _CMakeLists.txt_
	Configure, build and test.

_Makefile_, if none of the above has tests
	The default target, and then *test* or *check*. Lint and format: the targets
	*lint* and *format-check*. Cordon looks for targets in the _Makefile_, and
	in each file that it includes by a name that contains no variable.

If a detected test runner finds no tests, its stage is skipped. If that happens
to every runner, the reason is *nothing_to_run*. When npm's *test* script fails,
Cordon reads that as "no tests found" only if the script is a single call of
Jest, Vitest, Mocha or react-scripts.

# DEPENDENCIES

Stages run offline. They use the dependencies that are already installed, and
never change them: _node_modules_, a virtualenv, _vendor_, and the caches of
your toolchains. A virtualenv that is committed to git is never treated as
installed.

In a linked git worktree, the stages use the dependencies that are installed in
the main checkout. An editable Python install then points to the worktree's
code.

Setup installs what is missing, from the hosts that you name with
*--setup-allow*. The reason is *dependencies_missing* if:

- setup cannot install something;
- the project declares a pytest plugin that is not installed; or
- a stage fails while a submodule listed in _.gitmodules_ is empty.

If the file system of _/var/tmp_ does not support overlays, whatever setup adds
to an existing toolchain cache does not reach the later stages.

# WHAT THE STAGES SEE

The stages share one copy of the workspace, one home folder and one _/tmp_, all
on disk.

So that old build output cannot stand in for the source, the copy leaves out
everything that git ignores, every \_\_pycache\_\_, and the _target_ folders of
Cargo and Maven. It also leaves out untracked _.env_ files. To bring one of
these in, grant it: *--read* shows the real one, and *--write* adds it to the
copy.

With *--rev*, the copy is a checkout of that commit. Submodules are not checked
out, and no filter, such as git-lfs, is run.

The reason is *environment_unattestable* if a verified file or folder changes on
the host during the run, even for a moment. A new file counts, such as an
editor's backup. The same reason is given for a tree with more than 1 GiB of
sparse files.

# COMPARING WITH A BASE

With *--base*, the checks come from the base commit: from its _cordon.json_, or
by detection. The suite first runs on the tree as it is. It then runs on a fresh
copy, the pristine tree, in which the files below are put back as the base has
them. Any such files that the change added are removed. If none of these files
differ from the base, the suite runs only once.

## What is restored

Tests
	Tests, snapshots and test data, recognised by their usual names, and the
	files that *tests* names in _cordon.json_.

The test runner's settings
	For example _conftest.py_, _pytest.ini_, _jest.config.js_, _.npmrc_
	and _.cargo_.

Scripts that check something
	A script that a stage, the _Makefile_ or *npm test* starts, if its path
	suggests that it is a check, for example by containing "test", "check",
	"verify" or "lint".

Python modules that could replace the runner
	A new module that would shadow the test runner or the standard library. A
	module inside a package is exempt, whether the package is new or in the
	base.

Committed dependencies
	_node_modules_, _.venv_ and _.yarn_. Also _go.work_, and a new _go.mod_ in a
	folder that the base has.

Build files that are programs
	A _Makefile_ and what it includes, _CMakeLists.txt_, _meson.build_,
	_pom.xml_, _build.gradle_ and the like, since any line in them can switch
	tests off.

	Such a file is not restored if its only changes are of two kinds: source
	files that the change adds or deletes are added to or removed from its
	lists, or it names different Maven or Gradle libraries. It is still restored
	if a name that was added to or removed from a list could also refer to a
	test, or to a source file that exists both before and after the change.

Manifests
	_package.json_, _pyproject.toml_, _setup.cfg_, _Cargo.toml_ or _go.mod_, if
	its scripts or its test settings differ, or if it drops a member package of
	a multi-package project, such as a Cargo workspace.

Targets of symlinks
	If any of the above is a symlink in the base, the file that it points to.
	That file may be the code under test, in which case restoring it would undo
	the change. So if other tests differ as well, the suite runs a third time,
	with only those other tests restored.

Tests are read-only in the pristine run, and also when the suite runs only once
because nothing differs. This holds for up to 20,000 files. Beyond that number a
write succeeds, but the stage then fails.

If the change passes only with its own tests or build files, the reason is
*masked_failure*. The message names the files, and the *--accept-tests* options
to add once you have reviewed them.

## What is not covered

- Tests inside source files, as in Rust, are not restored.
- Files in a submodule are not restored, unless the submodule is named like a
  folder of tests or *tests* names it. If such a submodule is gone, or lacks the
  commit that the base records, a pass becomes *environment_unattestable* until
  you accept it with *--accept-tests*.
- If some test files are symlinks to the code under test and others are symlinks
  to tests, a change that alters the targets of both kinds can hide a failure.
- A script that the build starts counts as code under test. To have it restored,
  name it in *tests*.
- Folders of dependencies that git ignores are used as they are. If the author
  of the change could write to them, verify a fresh clone.

# HOW GIT IS RUN

Cordon runs git on the host with the repository's objects and index, but with
none of its settings. So no hook, filter or file monitor runs. For the same
reason, git does not know @{upstream}: write the branch's name, such as
origin/main.

*--rev* and *--base* refuse a repository that reaches outside its own git
folder, through alternates or through symlinks among its objects and refs. To
allow that, grant the folder that it reaches with *--read*, and do not hide it.

# IDENTITY

The report's *identity.digest* is the same whenever the inputs are the same,
even in another folder. It is the SHA-256 of "cordon-identity-1", a newline, and
*identity.dimensions* in the canonical JSON of RFC 8785. The dimensions are:

*cordon*
	Cordon's version and build id.

*workspace*
	The *cordon-fingerprint*(1) of the verified files, without installed
	dependencies.

*checks*
	The stages, variables and services, the base commit, and the accepted tests.

*policy*
	The resolved policy, with its limits.

*backend*
	The backend and the kernel.

*image* or *toolchains*
	The image's digest. Without an image, the path, size and modification time
	of the usual tools on *PATH* and of the system's package databases.

# SEE ALSO

*cordon-verify*(1), *cordon-checks*(5), *cordon-copies*(7), *cordon-secrets*(7)
