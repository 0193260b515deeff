cordon-guards(7)

# NAME

cordon-guards - how masks, read-only paths and git stay protected during a run

# GUARDS

Masks, read-only grants, *--tmpfs* folders and the view of git's data are all
mounts on paths in your own folders. These mounts are called guards. The kernel
drops such a mount when you replace the path on the host, as *git checkout* does
and as many editors do when they save.

A small process beside each run watches for this, and puts the guard back on
whatever now has that name. A *--tmpfs* comes back with its files. If a hidden
path or a credential does not exist when the run starts, it is masked when it
appears.

Putting a guard back takes some microseconds, and at worst a few milliseconds. A
command that is waiting for that instant can read or write the new file once. A
run in a copy has no such gap: see *cordon-copies*(7).

The run ends as *backend_failed* in these cases:

- A guard cannot be put back.
- For two seconds, Cordon keeps failing to update the command's view of _.git_,
  or to read the submodules from git's index.
- A process in the sandbox opened a guarded path before its guard was put back,
  and still has it open two seconds later.
- A guarded path is replaced on the *docker* or *podman* backend, which cannot
  put guards back.

The receipt's *guard_events* lists what happened to each path.

# WHAT THE COMMAND SEES OF GIT

Each git folder in the workspace is read-only, however deep it lies. It shows
only what git needs for reading, and it keeps up with the commits and checkouts
that you make during the run.

Shown as they are
	Objects, refs, the index, hooks, _info_, the state of a merge or rebase, and
	the objects of git-lfs, and the objects and indexes of git-annex.

Shown with only the allowed keys
	The config. See *cordon-settings*(7).

Shown without the passwords and queries of URLs
	_HEAD_, _FETCH_HEAD_, and the last 256 KiB of three reflogs: those of
	_HEAD_, the current branch and the stash.

Not shown
	Everything else. To show a file, grant it with *--read .git/*_name_.

A bare repository that your checkout tracks is treated as test data, and is
shown as it is.

Git-annex can find and list files, but cannot add or get any without *--write
.git*. Git compares unlocked files by their hashes, without storing them.

With a sparse index, commands such as *git ls-files* print "unable to create
temporary file". Their results are right, and the run says so.

# GIT DATA OUTSIDE THE WORKSPACE

A command could write the name of any path into a repository, so such a name
grants nothing. Cordon shows a git folder outside the workspace only if that
folder names the workspace in turn, as it does for a linked worktree, for a
submodule, and with *core.worktree*.

In these layouts, a run that fails, or in which git reports an error, names the
*--read* that git needs:

- a clone made with *--shared*, *--reference* or *--separate-git-dir*;
- a _.git_ that is a symlink, or that holds symlinks to another git folder;
- a worktree that was moved without *git worktree move*.

A git folder that you grant in this way is shown without credentials, like one
in the workspace. To let the command commit there, grant it with *--write*. Its
hooks and config stay read-only.

If the repository's config includes a file outside the workspace, or names an
ignore file there, each run that uses git names the *--read* for that file.

## Git's variables

*GIT_DIR* and *GIT_WORK_TREE* apply inside if they select a tree in the
workspace. If *GIT_WORK_TREE* or *core.worktree* names the tree, it is the
default workspace, and Cordon adds the *--read* for *GIT_DIR*. Under a ceiling
you have to add it yourself.

*GIT_INDEX_FILE*, *GIT_OBJECT_DIRECTORY* and *GIT_ALTERNATE_OBJECT_DIRECTORIES*
apply except under *--git write* and in a copy. So a run that a hook starts sees
what is being committed. Of the settings in *GIT_CONFIG_COUNT*, the allowed keys
apply.

## Hints

On the native backend, *GIT_TRACE2* has git log its errors to the sandbox's own
_/run_. From that log Cordon says when git could not write to the repository or
to its config, even if the command then succeeded. To switch the log off, add
*--env GIT_TRACE2=0*.

# FILES THAT MAKE GIT RUN CODE

These paths are read-only wherever they lie in the workspace. It makes no
difference whether the repository's config names them or your global config
does.

- The folder that *core.hooksPath* names, husky's scripts beside that folder,
  and any file that a hook is a symlink to.
- Each config file, and each file that a config file includes.
- Each program or script that the config names, such as that of a filter, a file
  monitor, a diff or merge driver, or an alias.
- The _.git_ file of a submodule or a worktree, and the folder of a submodule
  that is not checked out. A submodule counts if git's index names it, whether
  or not _.gitmodules_ does.

To let the command write one of them, grant its exact path with *--write*.

## Changes that Cordon undoes

A mount cannot stop the command from making a new repository, or from making a
file that git's config names but that does not exist yet. So Cordon looks for
those during the run and after it, even if Cordon itself was killed. It takes
out whatever could make git run code: hooks, and each setting that is not on a
list of harmless ones. It checks a path listed above in the same way whenever
that path has been without its guard.

Nothing is deleted. Cordon keeps what it took out as _name_.made-in-sandbox, and
prints the path.

Cordon looks at new repositories every 100 ms. In a tree so large that this
would take more than 2% of a CPU it looks less often, but at least every 2
seconds. Tests that need a repository with hooks should make it in _/tmp_.

A repository that a command made below the top of the workspace, such as one
that a build downloaded, stays writable in later runs. It becomes read-only once
you give the repository a token, a hook, or a setting that runs a program.

## Your own changes during a run

Cordon can recognise a file that git has checked out. Apart from that, it cannot
tell your writes from the command's. So it also sets your version aside as
_name_.made-in-sandbox if, during a run, you:

- put new code in one of the paths above by replacing the file, as some editors
  do when they save; or
- clone into the workspace with a setting that runs a program.

When git on the host checks out one of these paths, Cordon sets the new file
aside, and puts it back once the index shows that git wrote it.

# LARGE TREES

To find every repository, Cordon looks at each folder of the workspace when a
run starts. It looks again at the end if the run could write there. For a large
tree it keeps the list of folders in _/var/tmp/cordon-UID_, and reads only the
folders that have changed.

# SEE ALSO

*cordon-sandbox*(7), *cordon-commits*(7), *cordon-settings*(7),
*cordon-receipt*(5)
