cordon-apply(1)

# NAME

cordon-apply - apply the changes that a run kept

# SYNOPSIS

*cordon apply* [*--workspace* _folder_] _dir_ [_path_...]

# DESCRIPTION

Applies to the workspace the changes that *cordon run --changes* _dir_ kept. If
that run was killed, *cordon apply* first finishes saving them.

It checks every path before it writes anything. If one of those paths has
changed in the workspace since the run began, it names that path and changes
nothing. It follows no symlink, and never writes outside the workspace. It
writes none of the changed files into a git folder.

It applies the files that git ignores too, and counts them in one line, as
*cordon-diff*(1) does.

After the files, it brings back the command's commits, as *cordon run --git
write* does. A ref is moved only if you have not moved it since the run began.
Otherwise the commit is kept under _refs/cordon_. See *cordon-commits*(7).

# OPTIONS

*--workspace* _folder_
	Apply the changes to this folder. Without this option, you have to be in the
	workspace of the run that made them.

# APPLYING SOME PATHS

With _path_, it applies only the changes at and beneath each one, and makes the
folders that those need. Paths are read as *cordon-diff*(1) reads them. A file
that the command moved has two paths. No commit is brought back.

The rest stays in _dir_, with a note of what has been applied. A later *cordon
apply* leaves those paths as they are, unless you have put them back.

# FILES THAT MAKE GIT RUN CODE

The changes may include a folder of hooks, a filter's script, an included
config, or another path that makes your git run code. *cordon apply* leaves each
of those as it is, and also the symlinks and folders that lead to it. It applies
the rest.

It puts the command's version beside the original as _name_.made-in-sandbox, and
says so. If that name is taken, it adds a number. For a folder, the command's
version holds only the files that changed.

# INTERRUPTIONS

*cordon apply* first writes every new file and folder under a temporary name
that starts with _.cordon-_. Only then does it change anything else. If the disk
fills or a signal arrives before that point, the workspace is left as it was.

If *cordon apply* is killed, each file is whole, in either its old or its new
version. Run it again, with the same paths, to finish the work and remove the
temporary files.

# PERMISSIONS

A file that is replaced keeps its group, and any permission bits that the
command did not change. The same goes for a folder whose permissions the command
changed. Your umask applies to new folders.

To add, remove or rename an entry in a read-only folder of yours, *cordon apply*
makes the folder writable, and makes it read-only again afterwards. It never
does that to the workspace folder itself.

# EXIT STATUS

0, or 125 if it refused or failed.

# SEE ALSO

*cordon-diff*(1), *cordon-changes*(5), *cordon-copies*(7)
