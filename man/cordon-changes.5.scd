cordon-changes(5)

# NAME

cordon-changes - the folder that cordon run --changes keeps

# DESCRIPTION

The folder has these entries.

## contents/

Holds the old and new content of each changed file, and the target of each
changed symlink. Each is stored in a file named by its SHA-256 in hex. A changes
folder is refused if the sparse files here add up to more than 1 GiB.

## index

Lists the changes, and is written last. An index larger than 1 GiB is refused.
It is a series of records, each ended by NUL:

. The text "cordon-changes 1".
. The workspace's path.
. One record for each changed path, in the order of *cordon-fingerprint*(1).
. The text "end".

A path's record has five fields separated by spaces, then a tab, and then the
path:

```
OLD_MODE OLD_DIGEST NEW_MODE NEW_DIGEST FLAG
```

A mode is in octal, as *stat*(2) gives it, or 0 if the path does not exist on
that side of the change. A digest is "-" for anything but a file or a symlink.
If both sides are folders, the record changes only the mode.

The flag is "raced" if the real file changed during the run, or if a folder
above it may have been moved. Otherwise it is "-".

## ignored

Lists the outermost paths at and beneath which the workspace's git ignored every
change, each ended by NUL. If it is absent, *cordon-diff*(1) shows everything.

## applied

Lists the absolute paths that *cordon-apply*(1) has applied when it was given
paths, each ended by NUL. It may be absent.

## commits/N/

There is one of these for each git folder in which the command committed, staged
a file or moved a ref. It holds:

_base/_
	The refs and indexes from before the run, laid out as in a git folder.

_git/_
	The refs and indexes from after the run, and the new objects.

_record_
	A series of fields, each ended by NUL. The first is "cordon-git 1", and the
	second is the workspace's path. Three fields follow for each working tree:
	its folder in _git/_, its folder in the real git folder, and its path in the
	workspace. Each of those three has a / in front.

_masked_
	The paths that were hidden from the command, each ended by NUL. This file
	may be absent.

_new_
	An empty file, present if the command made the repository. There is then no
	_base/_.

_borrows_
	An empty file, present if a new repository uses objects of the workspace's
	repository, as a local clone may.

## unfinished

This file exists until _index_ has been written, and names the folder that holds
the run's copy. It is left behind if Cordon is killed, if the disk fills, or if
the changes have not been saved 5 seconds after a signal. *cordon-diff*(1) and
*cordon-apply*(1) then finish saving them, provided that the same user runs them
on the same machine.

# SEE ALSO

*cordon-diff*(1), *cordon-apply*(1), *cordon-copies*(7)
