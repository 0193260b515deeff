cordon-commits(7)

# NAME

cordon-commits - how commits made in a sandbox reach your repository

# DESCRIPTION

Under *--git write* the command does not write your _.git_. It gets a private
git folder, which has your refs, index and hooks, and your config without its
credentials. It reads your objects through a read-only mount.

Committing, amending, rebasing, stashing, tagging, *git gc* and git-lfs work as
usual. So do linked worktrees, submodules, and shallow and partial clones. *git
commit -a* and *git add -A* do not commit a file that is hidden from the
command.

Git inside sees the refs as they were when the run began. Git on the host sees
the new commits once the run has ended. Cordon brings them back with the host's
git, under a config that Cordon writes, so no hook or filter runs. This needs
room in _/var/tmp_ for the new objects.

# WHAT COMES BACK

Objects
	Before they come back, git computes their hashes again, checks that they are
	well formed, and checks that everything they refer to exists. Files of
	git-lfs are checked against their hashes too.

Branches, tags, notes, remote-tracking branches and _HEAD_
	Each comes back unless you moved it during the run.

The stash
	New entries go on top of yours. Entries that the command dropped are
	dropped.

The index
	Each path that the command staged is staged for you too, with three
	exceptions: you have staged another version of it; you have staged a file
	where that path needs a folder, or the reverse; or the path was hidden from
	the command. Flags such as assume-unchanged do not come back, so the command
	cannot use them to hide an edit from *git status*.

Nothing else comes back: no config, no hook, no lock file, and no to-do list of
a rebase. This has some consequences:

- A remote or an upstream that the command sets is not set for you. Cordon tells
  you so.
- You cannot continue a rebase or a merge that the command left unfinished.
  Cordon tells you that too. If the command finishes a rebase or merge that you
  began, it is finished for you as well.
- If the command adds a worktree, its files and commits remain, but it is not
  registered in your repository.

# WHERE COMMITS ARE KEPT

When a commit cannot go where the command put it, Cordon keeps it elsewhere.
Below, RUN stands for the name of the run.

You and the command both moved a branch
	Your branch and index stay as they are. The command's commit is kept as
	_refs/cordon/RUN/heads/NAME_, and Cordon prints that name.

Your git holds the index's lock for more than three seconds
	The command's commit is kept under _refs/cordon/RUN/heads/_, as above.

A commit on your branch adds a file that was hidden from the command
	The command's commit is kept under _refs/cordon/RUN/heads/_, as above. An
	example of such a file is an untracked _.env_. If the commit came back, a
	later run would see a tracked file and show it.

You moved _HEAD_, and the command left its own _HEAD_ detached
	The command's commit is kept as _refs/cordon/RUN/detached/COMMIT_.

The command deleted a branch or a tag, and no other ref reaches its commits
	They are kept under _refs/cordon/RUN/deleted/_.

The command amended, rewound or dropped a commit, its own or yours
	*git reflog* shows that commit. In a repository that uses reftable, use *git
	reflog refs/cordon/unreferenced*.

The command made another kind of ref, such as one in _refs/replace_
	It is kept under _refs/cordon/RUN/other/_, where it has no effect.

The command committed in a submodule that it added, or left damaged or incomplete objects
	Those commits and objects are kept in a bare repository
	in _.git/cordon-kept_. You can fetch from it.

# IF THE RUN IS INTERRUPTED

The run times out, fails or gets a signal
	The commits come back as usual.

Cordon is killed
	A small process that waits beside the run brings the commits back at once.
	If that process is killed too, they stay in _.git/cordon_, and your next run
	in the repository brings them back.

The commits cannot be brought back, for example because the disk is full
	The run ends as *backend_failed*, and the next run tries again.

Cordon brings back the commits from a folder in _.git/cordon_ only if it can
prove that one of your runs left that folder. The proof is a note in
_/var/tmp/cordon-UID_, which no sandbox can see. If a folder has no note, Cordon
names it and leaves it alone.

The note can be lost, for example when you move the repository to another
machine. If you trust the folder, copy its _git/objects/??_ and
_git/objects/pack_ into _.git/objects_. *git fsck* then lists the commits.

# IN A COPY

A copy of the workspace always has a private git folder, with or without *--git
write*. What the command commits or stages there is thrown away with the copy,
unless *--changes* keeps it. *cordon apply* then changes the files first, and
brings the commits back by the rules above.

If the command makes a new repository in the copy, *--changes* keeps that too.
*cordon apply* makes an empty repository at the same path, and brings the
objects, refs and index back into it. Its config and hooks do not come back.

A repository that an earlier run made deep in the workspace gets no private git
folder. If the command writes to that repository's _.git_, Cordon reports that
those writes are left out of the changes, and keeps what was written for a week.

# WITHOUT A PRIVATE GIT FOLDER

*--write .git* gives the command your real git folder. So does *--git write* on
the *landlock* and *sandbox-exec* backends, because they cannot mount anything.

# SEE ALSO

*cordon-run*(1), *cordon-apply*(1), *cordon-guards*(7), *cordon-copies*(7)
