cordon-image(1)

# NAME

cordon-image - fetch, keep and export the images that --image runs

# SYNOPSIS

*cordon image pull* [*--plain-http*] _reference_

*cordon image import* [*--name* _name_] _file_

*cordon image export* _reference_ _file_

*cordon image list* [*--quiet* | *--json*]

*cordon image tag* _reference_ _name_

*cordon image remove* _reference_

# DESCRIPTION

*pull* fetches an image from a registry with *skopeo*(1), which brings its
logins, mirrors and signature policy. Layers that the store has are not fetched.
*--plain-http* is for a registry with no TLS. It also turns off the check of a
registry's certificate.

*pull* looks a tag up, and then fetches by digest. So a signature policy accepts
a signature for any tag of that repository. To be sure of the very image, give
its digest.

*import* reads a *docker save* archive, an OCI layout, or a folder from skopeo's
*dir:* transport. _file_ is a folder, a tar archive, or *-* for stdin. Archives
and layers may be plain, or compressed with gzip or zstd. It takes each image
that is built for this machine's platform. *--name* replaces the name and tag
that the image came with.

*import* also reads a root file system. It takes _file_ for one if that has
_bin_, _etc_, _lib_, _sbin_, _usr_ or _var_ at its top, or if it holds no image
and *--name* is given. What is mounted beneath a folder is left out.

Both put the image in the store (see FILES), and print a reference,
_name_@sha256:_digest_, to give to *--image*. Progress goes to stderr.

*export* writes a tar of an OCI layout, which *docker load* and *podman load*
read too. _file_ may be *-* for stdout. The layers are the very ones that came
in, with their owners, and are not compressed. So the image keeps its ID, unless
it is flat (see LAYERS).

*list* prints a line for each reference, with its tags, its size, and how long
ago it was added. The size includes the layers that it shares. *--quiet* prints
only the references. *--json* prints a list of objects with *reference*, *tags*,
*size_bytes* and *added*, which is in seconds since 1970.

*tag* gives an image a further name.

*remove* deletes an image with all its references, and the layers that no other
image has. Given one of an image's several tags, it deletes only that tag. It
refuses to delete an image that a run is using. It works even on a full disk.

# NAMES AND TAGS

A _reference_ is one of these:

_name_@sha256:_digest_
	The image with that digest.

_name_:_tag_
	The last image that was pulled, imported or saved under that tag. The one
	before it stays in the store, and its digest still refers to it.

_name_
	The image with the tag _name_:latest, or else the only image with that name.

A name that is given without a tag gets the tag *latest*. A leading *docker.io/*
or *docker.io/library/* makes no difference.

# DIGESTS

If a reference has a digest, only that chooses the image. The digests of the image's
manifest and of its configuration work too.

An index can list images for several platforms. Cordon takes the one for this
machine's platform. If there are several variants, it takes the one that needs
the fewest CPU features. It skips signatures and attestations without checking
them.

Once a digest refers to an image, it keeps referring to that image until you
remove the image. If a later import finds a different image under the same
index, it prints that image's own digest instead of the index's.

# LAYERS

The store keeps each layer once, and a run stacks them with an overlay. A layer
that deletes something, or writes in a folder that it does not list, is shared
only by images that have the same layers beneath it. An image that lists the
digest of a stored layer gets that layer, whichever image brought it.

*--save-image* adds one layer. Its digest covers the names, contents, modes and
times of the files. An image that would pass 120 layers, which is about what
Docker loads, gets all but its first 60 as one. A file whose name starts with
*.wh.* cannot be saved, since that marks a deletion in a layer.

An image is *flat*, and shares nothing, if it has more than 128 layers, if the
store is on NFS or an overlay, or if an earlier Cordon imported it. A flat image runs
as it is. The first time that it is exported or built on, it becomes one layer.
A kill leaves it whole, in one form or the other. A store on NFS or an overlay
cannot hold a saved image.

# WHAT AN IMPORT CHECKS

This section holds for a pull and a saved image too.

Every manifest, configuration and new layer is checked against its digest before
any image appears in the store. An import that fails or is killed leaves nothing
that a run could use. On SIGHUP, SIGINT or SIGTERM it removes its unfinished
work first. If one image of an archive is bad, none is imported.
Several imports may run at once.

Layers are treated as hostile. An entry with .. in its path is refused.
Symlinks, hard links and whiteouts are resolved as if the image's root were _/_.
Owners, setuid bits, extended attributes, devices and FIFOs are left out. File
times and the holes of sparse files are kept.

An import is refused if it has more than:

- 2,000,000 entries in the new layers of an image;
- 1,024 components in a path, counting those of the symlinks on its way;
- 512 MiB of path names in one layer;
- a decompressed size of 1 GiB plus 1,000 times the size of the input;
- 100,000 files in an archive of images;
- 1,000 manifests, or 16 MiB in one manifest.

# FILES

The store is _$XDG_DATA_HOME/cordon/images/v1_, by default beneath
_~/.local/share_. No sandbox can see it. The last part of the path is the
version of its format.

_layers/KEY/rootfs_
	A layer's files. The rest of that folder has all else that its tar had.

_unpacked/ID/layers_
	An image's layers, from the bottom up: the key, digest and size of each.
	_ID_ is the SHA-256 of its configuration.

_unpacked/ID/rootfs_
	The files of a flat image, which has no _layers_.

_unpacked/ID/config.json_, _unpacked/ID/settings.json_
	Its configuration, and the *config* object of that.

_unpacked/ID/references_
	What *list --quiet* prints for it.

_tags/NAME:TAG_
	A symlink whose text is the tag's reference.

_digests/DIGEST_
	A symlink to _unpacked/ID_ for each digest that refers to the image.

_drafts_
	Changes in progress. The next change clears those that were killed.

# EXIT STATUS

0, or 125 if the command was refused or failed.

# SEE ALSO

*cordon-run*(1), *skopeo-copy*(1)
