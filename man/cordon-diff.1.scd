cordon-diff(1)

# NAME

cordon-diff - show the changes that a run kept

# SYNOPSIS

*cordon diff* _dir_

# DESCRIPTION

Prints the changes that *cordon run --changes* _dir_ kept, as a patch that *git
apply* accepts. If that run was killed, *cordon diff* first finishes saving
them. It needs git, and does not read the workspace.

A patch cannot show empty folders, or permissions other than the executable bit.
On a terminal, control characters are shown as escapes.

If the command made commits, *cordon diff* prints on stderr the refs that
*cordon apply* would move.

It uses at most about 100 MB of memory, however large the files are. A file with
more than 8 MiB or 250,000 lines is printed last, and its patch may be longer
than necessary.

# EXIT STATUS

0, or 125 if _dir_ holds no changes or they are damaged. 141 if the program that
reads the output has closed the pipe.

# SEE ALSO

*cordon-apply*(1), *cordon-changes*(5), *cordon-copies*(7)
