cordon-diff(1)

# NAME

cordon-diff - show the changes that a run kept

# SYNOPSIS

*cordon diff* [*--stat*] [*--ignored*] _dir_ [_path_...]

# DESCRIPTION

Prints the changes that *cordon run --changes* _dir_ kept, as a patch that *git
apply* accepts. If that run was killed, *cordon diff* first finishes saving
them. It needs git, and reads no file of the workspace.

With _path_, it prints only the changes at and beneath each one. A path starts
at the current folder if that is in the workspace, and otherwise at the top of
the workspace. It is not a pattern. A path at which nothing has changed is
refused.

A patch cannot show empty folders, or permissions other than the executable bit.
So one line on stderr names the empty folders that are made or removed, the
paths whose permissions change, and the new ones that anyone can write. On a
terminal, control characters are shown as escapes.

If the command made commits, *cordon diff* prints on stderr the refs that
*cordon apply* would move.

It uses at most about 100 MB of memory, however large the files are. A file with
more than 8 MiB or 250,000 lines is printed last, and its patch may be longer
than necessary.

# OPTIONS

*--stat*
	In place of the patch, list each file with the number of lines that change.

*--ignored*
	Show the files that git ignores too.

# FILES THAT GIT IGNORES

Files that git ignores, such as _node_modules_, are left out unless you give
*--ignored* or name them or their ignored folder. One line on stderr counts them
and says where they are. *cordon apply* still applies them.

What is ignored is decided when the changes are saved, by the rules and the
index of your real workspace. So a command cannot hide a file by editing
_.gitignore_, and a tracked file is always shown.

# EXIT STATUS

0, or 125 if _dir_ holds no changes or they are damaged, or a path is refused.
141 if the program that reads the output has closed the pipe.

# SEE ALSO

*cordon-apply*(1), *cordon-changes*(5), *cordon-copies*(7)
