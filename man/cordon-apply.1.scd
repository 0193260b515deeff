cordon-apply(1)

# NAME

cordon-apply - apply the changes that a run kept

# SYNOPSIS

*cordon apply* [*--workspace* _path_] _dir_

# DESCRIPTION

Makes in the workspace the changes that *cordon run --changes* _dir_ kept. If any
of their paths has changed since the run began, it touches nothing. It follows
no symlink, and never writes outside the workspace, and writes no file of
the changes into git's data. What your git obeys, such as a folder of hooks,
stays as it is, and the command's version is put beside it as
_name_.made-in-sandbox.

Then it brings back the command's commits, as *cordon run --git write* does: each
ref only if it has not moved since the run began, and otherwise under
_refs/cordon_.

It writes all new files and folders under spare names, which start with
_.cordon-_, before it changes any other. A full disk or a signal until then
leaves the workspace as it was. If it is killed, run it again: it finishes the
work, and removes those files.

A file that is replaced keeps its group, and the permissions that the command
left alone. So does a folder with a new mode. The umask applies to new folders.

A folder of yours that lacks *u+w* has it while names change in there. The
workspace itself is never opened in that way.

If the run was killed, it first finishes keeping the changes.

*--workspace* _path_
	Apply them here. Without it, you have to be in the workspace of the run.

# EXIT STATUS

0, or 125 if it refused or failed.

# SEE ALSO

*cordon-diff*(1), *cordon-changes*(5)
