cordon-cp(1)

# NAME

cordon-cp - copy files into or out of a running sandbox

# SYNOPSIS

*cordon cp* _SRC_ _NAME_:_PATH_

*cordon cp* _NAME_:_PATH_ _DEST_

# DESCRIPTION

Copies a file, a symlink or a whole folder. If the destination is a folder, the
copy goes into it. A source that ends in /. names what that folder holds. A file
that is in the way is replaced in one step, unless the sandbox guards it.

A relative _PATH_ starts at the sandbox's first folder. If a path of the host's
has a colon, write ./ before it.

Inside, *cp* has the rights of the sandbox's commands. It cannot write a
read-only path, and a hidden file is empty.

A copy keeps its mode and its time, and belongs to you. It is never setuid or
setgid, and no other user can write a copy on the host. Hard links become
separate files. Pipes, sockets and devices are left out, with a notice.

# A HOSTILE SANDBOX

Symlinks are copied as symlinks, and never followed. A path that leads through
one is refused if the symlink is in the sandbox, or in a folder of the host's
that the sandbox can write, or was itself copied out. *cp* knows those by their
time, which it sets to 1970-01-01 01:10:42 UTC.

A folder that is copied out leaves alone the workspace's hidden files, and the
hooks and programs that its git runs.

Nothing named _.git_ is copied out, since git on the host would obey it. To get
commits out, use *--git write* or *git bundle*.

*cp* stops before it fills the host's disk, and at a tree that is more than 256
folders deep. What it has copied by then stays.

# EXIT STATUS

0, or 125 if something could not be copied.

# SEE ALSO

*cordon-start*(1), *cordon-exec*(1)
