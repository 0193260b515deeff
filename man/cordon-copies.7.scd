cordon-copies(7)

# NAME

cordon-copies - how a copy of the workspace is made, and which changes are kept

# DESCRIPTION

With *--workspace-mode copy* or *--changes*, and in *cordon verify*, the command
works on a copy of the workspace. The real files stay as they are.

What the command writes goes to disk, in _/var/tmp/cordon-UID_, which no sandbox
can see. It is removed after the run. If Cordon was killed, the next run removes
it, unless it holds changes that *--changes* has not yet saved.

The copy has a private git folder. See *cordon-commits*(7).

# HOW THE COPY IS MADE

The receipt's *enforced.methods.copy* names the method.

*overlay*
	Nothing is copied beforehand, so the run costs little more than any other
	run in that tree. The native backend uses an overlay wherever it can.

*reflink*, *copy*
	A real copy of every file. With *reflink*, the copies share disk blocks with
	the originals. Cordon makes a real copy on the other backends; when
	something is mounted beneath the workspace; and when the kernel or the file
	system of _/var/tmp_ does not support overlays. For a user other than root,
	it also makes one when an entry at the top of the workspace has another
	owner or group. *cordon verify* always makes a real copy for a user other
	than root, so that the overlay's limits, listed below, cannot make a check
	fail.

An overlay shows the real tree as it is at each moment, so what you change
during the run may show inside. For a user other than root, an overlay has three
limits:

- The command cannot change a file in a subfolder of the workspace if that file
  has another owner or group.
- Renaming a folder copies it first. A process whose current folder is inside
  the renamed folder is left without a current folder. If the folder has more
  than 256 levels of folders in it, the rename fails with *EXDEV*, as it would
  between two disks.
- Cordon watches for renames with a seccomp listener. A process can have only
  one such listener, so the command cannot install its own. A rename can also
  fail with *EINTR* if a signal arrives just before Cordon picks up the call,
  and the signal's handler does not restart system calls.

# GRANTS IN A COPY

Every path that leads to the workspace leads to the copy. For example:

- *--write src* adds nothing, since the copy is already writable.
- *--read src* makes that part of the copy read-only.
- With *--write-at "$PWD" /testbed*, what the command writes in _/testbed_ is
  part of the changes.

The same holds if you grant a folder above the workspace, or a symlink or bind
mount that leads to it.

Only sockets, FIFOs and devices are still the host's own, not copies. If
*--socket* names a folder in the workspace, the command gets the host's sockets
that are in it when the run starts.

# MASKS IN A COPY

A mask applies to its path for the whole run. The command never sees what you
put at a hidden path, whether you save the file, replace its folder, or create a
path that was missing when the run started.

The names that editors use for their copies of a hidden file, _NAME~_
and _.NAME.swp_, are hidden with it. _.env_, _.env.local_ and _.envrc_ are
hidden even if they do not exist yet.

If you copy or move a hidden file to any other name in the workspace, it is an
ordinary file, and an overlay shows it.

# WHAT --changes KEEPS

*--changes* keeps files and folders with their permissions, symlinks, and
commits. It makes no difference whether git ignores a file. Hard links become
separate files.

It does not keep sockets, FIFOs, setuid bits, or anything in a _.git_ other than
the commits and what was staged.

It also has to leave out the following. Cordon names each path that it leaves
out, keeps the rest, and says where the copy is. The copy then stays for a week.

- A path that is near or past the kernel's limit of 4,096 bytes.
- A file that you cannot read.
- Sparse files, beyond 1 GiB in all.
- New permissions on the workspace folder itself, or on a folder that also
  changed on the host during the run.

In a real copy, the owner can write to every folder from the start. So *chmod
u+w* on a folder does not count as a change there.

# IF SOMETHING GOES WRONG

The folder that *--changes* names belongs to one run. A second run that names it
is refused. In each of these cases, the run's work survives:

The workspace is renamed during the run
	The changes are recorded for its new path, which the run prints.

The workspace is removed
	Each file that the command wrote is kept as a new file.

The changes folder is renamed or removed
	Cordon follows it to its new name, or makes it again.

The changes folder is full, or another run has taken its name
	The run exits with 125, and prints the folder in _/var/tmp/cordon-UID_ that
	holds the changes. Remove that folder when you are done with it.

Cordon is killed, or cannot finish saving the changes
	The copy stays. *cordon diff* or *cordon apply* on the changes folder
	finishes saving them. To discard the changes instead, remove the changes
	folder. The copy is then removed once the run is a week old.

# PROTECTING ANOTHER CHECKOUT

*--protect* _path_ hides a folder, the repository that it is in, and all of that
repository's working trees. The command then has no other way to read those
files.

If the workspace is one of those working trees, it stays visible, but without
the git data that it shares with the others. Protecting a folder that contains
the workspace is refused.

# SEE ALSO

*cordon-diff*(1), *cordon-apply*(1), *cordon-changes*(5), *cordon-commits*(7),
*cordon-limits*(7)
