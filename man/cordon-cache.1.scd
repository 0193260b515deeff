cordon-cache(1)

# NAME

cordon-cache - list and empty the cache of cordon verify

# SYNOPSIS

*cordon cache list*

*cordon cache clear*

# DESCRIPTION

*cordon verify* keeps what setup made and, with *--base*, the base's build and
test results. A later run starts from those. *cordon verify --no-cache* neither
reads nor writes them.

*list* prints a line for each entry, the last used first. Its fields are
separated by tabs: the kind (*setup*, *build* or *results*), the size in bytes,
the time of the last use, and the workspace. *clear* removes every entry.

# WHEN AN ENTRY IS USED

Every entry belongs to one path of the workspace, one build of Cordon, one
policy and one set of stages. The toolchains, their settings, the environment,
the installed dependencies and the granted files have to be unchanged too. An
entry lasts for seven days, since what a registry serves can change.

## Setup

Cordon watches which of the project's files and folders setup opens. The entry
suits any tree in which those are the same, as are all symlinks and the names
beside each opened file. For the setup of a _cordon.json_, the names of all
files have to be the same. The entry holds what setup wrote to the copy, the
home, the temporary folders and the toolchains' caches, and nothing that a later
stage wrote.

With *--base*, a change may use the setup of a base. What a change's own setup
made is used only for that very tree.

Cordon does not notice a setup that goes by the time or size of a file that it
never opens, or by git's history. If a setup command in _cordon.json_ calls git,
its entry belongs to one commit.

## Build

Only a base's build is kept, as it was before any test ran, and only for a
project that is detected as Cargo, CMake or Meson alone. The build stage then
runs on it, and compiles what has changed. The build starts afresh if:

- a file was added, deleted or renamed;
- the change alters a file that setup or the configure stage read;
- it alters a file that the build read, and that is not Rust, C or C++ source; or
- the build does not read an altered source again.

A custom build step that reads a source without declaring it is overlooked if
the compiler reads that source as well. Use *--no-cache* for such a project.

For Go, the base's build cache is kept, which goes by the content of files. It
is not used for a change that alters C files. No build by make is kept, since a
_Makefile_ may not list all that a target depends on.

## Results

The base's results are kept by its commit. They are not kept if the checks name
a *CORDON_CHANGED_* variable, or if the base could not be built.

## When the cache may be at fault

Cordon runs everything afresh before it reports that a kept build failed to
compile, that a dependency is missing, or that tests of the base no longer run.

# WHEN THERE IS NO CACHE

- The backend is not the native one.
- The run has a secret, which a stage could write to a file.
- It is granted a socket, a device, or a writable path outside the workspace.
- The installed dependencies and granted folders hold over 500,000 files.
- The cache's folder lies in the workspace, or is not the caller's alone.

With *--state* or *--disk*, only results are kept.

# ENVIRONMENT

*CORDON_CACHE_SIZE*
	The most that the cache may hold, such as 2G. The default is 10G. It never
	holds more than 256 entries, nor takes more than a quarter of the free space
	of its disk. The entries that were used longest ago go first.

# FILES

_~/.cache/cordon/verify/_
	The cache. *XDG_CACHE_HOME*, if set, replaces _~/.cache_. Sandboxes do not
	see it. It can be deleted whenever no *cordon verify* is running.

# EXIT STATUS

0, or 125 if an entry cannot be removed.

# SEE ALSO

*cordon-verify*(1)
