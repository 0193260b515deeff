cordon-verify(7)

# NAME

cordon-verify - what the checks see, and what --base restores

# DESCRIPTION

This page has the exact rules of *cordon verify*. *cordon-verify*(1) has its
options, its report and the reasons for each verdict. Each reason that is named
below goes with the verdict *not_run*, except *masked_failure*, which goes with
*fail*.

The checks are the command after *--*. Without one, they are those of
_cordon.json_. Without that file, Cordon detects them. *cordon-detection*(7)
says how, and which installed dependencies the stages use.

# WHAT THE STAGES SEE

The stages share one copy of the workspace, one home folder and one _/tmp_, all
on disk. So is *XDG_CACHE_HOME*, if that lies outside the home.

So that old build output cannot stand in for the source, the copy leaves out
everything that git ignores, every \_\_pycache\_\_, and the _target_ folders of
Cargo and Maven. It also leaves out untracked _.env_ files. To bring one of
these in, grant it: *--read* shows the real one, and *--write* adds it to the
copy.

A tree with more than 1 GiB of sparse files is *environment_unattestable*.

# COMMITS

With *--rev*, the copy is a checkout of that whole commit, without its
submodules. The files of *--rev* and *--base* are what git would check out.
Cordon follows *core.autocrlf*, *core.eol*, and the attributes *text*, *eol*,
*ident* and *working-tree-encoding*.

No filter is run. A file of git-lfs has its content if that is in the git
folder, and is a pointer otherwise. Any other filtered file is as git stores it.

Cordon never fetches. If a partial clone lacks something that is needed, the
verdict is *not_run*, and the message has the command that fetches it.

# CHANGES DURING THE RUN

The reason is *environment_unattestable* if a verified file changes on the host
during the run, or a new one appears, even for a moment. These do not count:

- a file that Cordon's output goes to, also through a program such as *tee*;
- a new or growing _\*.log_ or _nohup.out_ that git does not track;
- what git ignores, except a new _conftest.py_ or the like, which a runner would
  obey;
- git's own data, and an editor's swap and backup files;
- new times, and hard links such as *cp -al* makes;
- a file that is saved once with the content that it had. Two saves could be an
  edit and its undoing, so they count.

The last two need inotify. Without it, or in a tree with more folders than a
quarter of its limit of watches, they may count too.

# COMPARING WITH A BASE

With *--base*, the checks come from the base commit: from its _cordon.json_, or
by detection. The suite runs on up to three fresh copies, in this order:

. The base itself, unless its results are in the cache (*cordon-cache*(1)). This
  run counts toward *--timeout*. A base that fails is no verdict on the change,
  which may be the repair.
. The tree as it is.
. The pristine tree, in which the files below are put back as the base has them.
  Any such files that the change added are removed. This run is left out if none
  of these files differ from the base.

If the tree is the base, the suite runs only once.

## Missing and skipped tests

The results of the last run are compared with the base's, test by test. If a
test that ran on the base is now missing or skipped, a pass becomes
*masked_failure*. A test whose name differs only in its parameters is not
missing. Where a runner does not name the tests that pass, their counts are
compared.

A runner also lists a file that does not load, or a hook that fails, as a failed
test. A failure of the base that is gone counts as such a one, and so as fixed,
if its name shows that, or if tests now pass that the base never came to.

*--accept-tests* accepts such a test by its file or by its name. Where only
counts are compared, it takes the name of the stage, or any file that differs.

## What differs

A file differs unless it holds what the base stores, or what a checkout of the
base would write. The change's own attributes play no part, nor do the bits
*assume-unchanged* and *skip-worktree*. In a working tree, two more kinds of
file do not differ:

- a text file that has only gained CRLF line ends, which git would drop, if no
  _.gitattributes_ has changed;
- a file for which the base's _.gitattributes_ names a filter, if git's index
  has the base's version, and the file has not been touched since git looked.

## Sparse checkouts

What a sparse checkout lacks counts as HEAD has it, and not as deleted. The
suite first runs without those files. A detected project that is wholly absent
and unchanged is left out, and Cordon says so.

The author of a change could have chosen what is absent. So if anything differs
and the base has tests among the absent files, those count as restored, and the
pristine tree is made whole. *--accept-tests* on their folder turns that off.
Folders that a partial clone has never fetched stay absent.

## What is restored

Tests
	Tests, snapshots and test data, recognised by their usual names, and the
	files that *tests* names in _cordon.json_.

Tests inside source files
	The pristine tree has the change's code with the base's tests in it. This
	covers Rust's *#[test]* functions and *#[cfg(test)]* items, Zig's *test*
	blocks, and the doctests of Rust and Python. A change to the layout of
	tests, to comments or to the prose around a doctest restores nothing.

	A Rust module that is only for tests is restored whole. So is a Markdown
	file that _src/lib.rs_ includes, if it loses an example, and a document
	whose Python examples change, if the project's settings mention doctest.

Programs that are built for the tests
	A source with a *main* function that only *make check* or *make test*
	builds, or that automake's *check_PROGRAMS* names, and the scripts in its
	*TESTS*. With CMake and Meson, a program with assertions that a test runs
	and that is not installed.

The test runner's settings
	For example _conftest.py_, _pytest.ini_, _jest.config.js_, _.npmrc_,
	_.cargo_, _.rspec_, _phpunit.xml_ and _manage.py_.

Scripts that check something
	A script that a stage, the _Makefile_ or *npm test* starts, if its path
	suggests that it is a check, for example by containing "test", "check",
	"verify" or "lint".

Modules that could replace the runner
	A new Python module that would shadow the test runner or the standard
	library. A module inside a package is exempt, whether the package is new or
	in the base. Also a new file of Ruby, Perl or Lua with the name of a test
	framework, such as _lib/minitest/_ or _lib/Test/More.pm_, unless the base
	has that folder.

Committed dependencies
	_node_modules_, _.venv_ and _.yarn_. Also _go.work_, and a new _go.mod_ in a
	folder that the base has.

Build files that are programs
	A _Makefile_ and what it includes, _CMakeLists.txt_, _meson.build_,
	_configure.ac_, _pom.xml_, _build.gradle_, _Rakefile_, _build.zig_ and the
	like, since any line in them can switch tests off.

	Such a file is not restored if its only changes are of two kinds: source
	files that the change adds or deletes are added to or removed from its
	lists, or it names different Maven or Gradle libraries. It is still restored
	if a name that was added to or removed from a list could also refer to a
	test, or to a source file that exists both before and after the change.

Manifests
	_package.json_, _composer.json_, _pyproject.toml_, _setup.cfg_,
	_Cargo.toml_, _go.mod_, a rockspec or Django's _settings.py_, if its scripts
	or its test settings differ, or if it drops a member package of a
	multi-package project, such as a Cargo workspace.

Targets of symlinks
	If any of the above is a symlink in the base, the file that it points to.
	That file may be the code under test, in which case restoring it would undo
	the change. So if other tests differ as well, the suite runs a third time,
	with only those other tests restored. The same goes for a test program that
	the build does not clearly tell from the product.

Files of tests are read-only in the pristine run, and in the run of the tree as
it is when none of them differ. This holds for up to 20,000 files. Beyond that
number a write succeeds, but the stage then fails.

If the change passes only with its own tests or build files, the reason is
*masked_failure*, also where it mends a test that failed on the base. The message names the files, and the *--accept-tests* options
to add once you have reviewed them.

## What is not covered

- Tests whose source file or module is deleted, and the doctest of a Python
  function that is gone, have no place to be restored to. Nor are tests restored
  that a macro generates outside a test module.
- A source file with tests in it is not read-only, so a build can rewrite it.
- Code can tell that it is being tested, as with *cfg(not(test))*.
- Files in a submodule are not restored, unless the submodule is named like a
  folder of tests or *tests* names it. If such a submodule is gone, or lacks the
  commit that the base records, a pass becomes *environment_unattestable* until
  you accept it with *--accept-tests*.
- If some test files are symlinks to the code under test and others are symlinks
  to tests, a change that alters the targets of both kinds can hide a failure.
- A script that the build starts counts as code under test. To have it restored,
  name it in *tests*.
- Folders of dependencies that git ignores are used as they are. If the author
  of the change could write to them, verify a fresh clone. The same goes for the
  git folder, whose refs and index Cordon reads.

# HOW GIT IS RUN

Cordon runs git on the host with the repository's objects and index, but of
its settings only those that are named above. So no hook, filter or file monitor
runs. For the same reason, git does not know @{upstream}: write the branch's
name, such as origin/main.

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

*cordon-verify*(1), *cordon-checks*(5), *cordon-detection*(7),
*cordon-results*(7), *cordon-cache*(1), *cordon-copies*(7), *cordon-secrets*(7)
