cordon-fingerprint(1)

# NAME

cordon-fingerprint - print a digest of a tree

# SYNOPSIS

*cordon fingerprint* [_dir_]

# DESCRIPTION

Prints "sha256:" and a digest of everything in _dir_, or in the current folder,
except the _.git_ at its top. The digest is the same on any machine: times,
owners and permissions other than the executable bit play no part. It follows no
symlink in the tree.

The digest is the SHA-256 of *cordon-tree-1*, a NUL, and for each entry:

- its kind: *d* for a folder, *f* for a file, *x* for a file that its owner may
  execute, *l* for a symlink, *o* for any other;
- its path from _dir_, and a NUL;
- the 32 bytes of the SHA-256 of its content or, for a symlink, its target.
  Other entries have 32 zero bytes.

Names are sorted by their bytes, and a folder's contents come directly after the
folder.

# EXIT STATUS

0, or 125 if something cannot be read, or there are more than 2,000,000 entries
or 1 GiB of sparse files.

# SEE ALSO

*cordon-verify*(1)
