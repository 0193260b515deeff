cordon-diff(1)

# NAME

cordon-diff - show the changes that a run kept

# SYNOPSIS

*cordon diff* _dir_

# DESCRIPTION

Prints what *cordon run --changes* _dir_ kept, as a patch that *git apply*
accepts. It needs git, and does not read the workspace. A patch has no place for
empty folders, or for permissions other than the executable bit. On a terminal,
control codes are shown as escapes.

If the command committed, it names on stderr the refs that *cordon apply* would
move.

It takes at most about 100 MB of memory for files of any size. One with more than
8 MiB or 250,000 lines comes last, and its patch may not be the shortest.

If the run was killed, it first finishes keeping the changes.

# EXIT STATUS

0, or 125 if _dir_ holds no changes or they are damaged. 141 if the reader has
stopped.

# SEE ALSO

*cordon-apply*(1), *cordon-changes*(5)
