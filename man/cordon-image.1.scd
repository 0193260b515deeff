cordon-image(1)

# NAME

cordon-image - import, list and remove the images that --image runs

# SYNOPSIS

*cordon image import* [*--name* _name_] _file_

*cordon image list*

*cordon image remove* _reference_

# DESCRIPTION

*import* reads a *docker save* archive, an OCI layout or a folder from skopeo's
*dir:* transport. _file_ is a folder, a tar archive (plain, gzip or zstd), or
*-* for stdin. It checks every digest, unpacks each image that is for this
machine unless the store has it, and prints its pinned reference,
_name_@sha256:_digest_. Progress goes to stderr. *--name* replaces the name that
the image comes with. On SIGHUP, SIGINT or SIGTERM it removes its unfinished work
first.

*list* prints the references, one a line.

*remove* takes a reference, or a name that only one image has, and deletes that
image with all its references. It refuses one that a run is using.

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
	A symlink to _unpacked/ID_ for each digest that pins the image.

_drafts_
	Imports in progress. The next import or removal clears those that were killed.

# EXIT STATUS

0, or 125 if the command was refused or failed.

# SEE ALSO

*cordon-run*(1), *skopeo-copy*(1)
