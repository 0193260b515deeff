cordon-image(1)

# NAME

cordon-image - import, list and remove the images that --image runs

# SYNOPSIS

*cordon image import* [*--name* _name_] _file_

*cordon image list*

*cordon image remove* _reference_

# DESCRIPTION

*import* reads a *docker save* archive, an OCI layout, or a folder from skopeo's
*dir:* transport. _file_ is a folder, a tar archive, or *-* for stdin. Archives
and layers may be plain, or compressed with gzip or zstd.

It unpacks each image that is built for this machine's platform into the image
store (see FILES), unless the store already has it. For each image it prints a
reference, _name_@sha256:_digest_, to give to *--image*. *--name* replaces the
name that the image came with. Progress goes to stderr.

*list* prints the references, one on each line.

*remove* deletes an image with all its references. Give it a reference, or a
name that only one image has. It refuses to delete an image that a run is using.
It works even on a full disk.

# DIGESTS

Only the digest in a reference chooses the image. The digests of the image's
manifest and of its configuration work too.

An index can list images for several platforms. Cordon takes the one for this
machine's platform. If there are several variants, it takes the one that needs
the fewest CPU features. It skips signatures and attestations without checking
them.

Once a digest refers to an image, it keeps referring to that image until you
remove the image. If a later import finds a different image under the same
index, it prints that image's own digest instead of the index's.

# WHAT AN IMPORT CHECKS

Every manifest, configuration and layer is checked against its digest before any
image appears in the store. An import that fails or is killed leaves nothing
that a run could use. On SIGHUP, SIGINT or SIGTERM it removes its unfinished
work first. An archive of several images is imported whole or not at all.
Several imports may run at once.

Layers are treated as hostile. An entry with .. in its path is refused.
Symlinks, hard links and whiteouts are resolved as if the image's root were _/_.
Owners, setuid bits, extended attributes, devices and FIFOs are left out. File
times and the holes of sparse files are kept.

An import is refused if it has more than:

- 2,000,000 entries in an image;
- 1,024 components in a path, counting those of the symlinks on its way;
- 512 MiB of path names in one layer;
- a decompressed size of 1 GiB plus 1,000 times the size of the input;
- 100,000 files in an archive;
- 1,000 manifests, or 16 MiB in one manifest.

# FILES

The store is _$XDG_DATA_HOME/cordon/images/v1_, by default beneath
_~/.local/share_. No sandbox can see it. The last part of the path is the
version of its format.

_unpacked/ID/rootfs_
	An image's files. _ID_ is the SHA-256 of its configuration.

_unpacked/ID/settings.json_
	The *config* object of that configuration.

_unpacked/ID/references_
	What *list* prints for it.

_digests/DIGEST_
	A symlink to _unpacked/ID_ for each digest that refers to the image.

_drafts_
	Imports in progress. The next import or removal clears those that were
	killed.

# EXIT STATUS

0, or 125 if the command was refused or failed.

# SEE ALSO

*cordon-run*(1), *skopeo-copy*(1)
