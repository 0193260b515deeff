cordon-changes(5)

# NAME

cordon-changes - the folder that cordon run --changes keeps

# DESCRIPTION

_contents/_ holds each old and new file, and each symlink's target, under its
SHA-256 in hex.

_index_ is written last. It is a list of records, each ended by NUL:
*cordon-changes 1*, the workspace's path, one record for each changed path, and
*end*. A path's record is five fields with spaces between, a tab, and the path:

```
OLD_MODE OLD_DIGEST NEW_MODE NEW_DIGEST FLAG
```

A mode is in octal, as from *stat*(2), and 0 where there is nothing. A digest is
*-* unless it is of a file or a symlink. The flag is *raced* if the real file
changed during the run, or a folder above it may have been moved, and else *-*.
Paths are in the order of *cordon-fingerprint*(1).

A record with a folder on both sides changes only its mode.

_commits/N/_ is there for each git folder in which the command committed, staged
or moved a ref. _base/_ and _git/_ in it hold the refs and indexes from before and after
the run, laid out as in a git folder, and _git/_ also the new objects. _record_
has fields that are each ended by NUL: *cordon-git 1*, the workspace's path, and
three for each working tree: its folder in _git/_, its folder in the real git
folder, and its path in the workspace, each after a */*. _masked_, if it is there,
lists the paths that were hidden from the command, each ended by NUL.

An index larger than 1 GiB, and sparse contents past 1 GiB in all, are refused.

Until there is an index, the file _unfinished_ names the folder that holds the
run's copy. It stays if Cordon is killed, if the disk fills, or if 5 seconds after
a signal the changes have not been kept. *cordon-diff*(1) and *cordon-apply*(1)
then finish keeping them, for the same user on the same machine.

# SEE ALSO

*cordon-diff*(1), *cordon-apply*(1)
