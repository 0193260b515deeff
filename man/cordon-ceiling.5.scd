cordon-ceiling(5)

# NAME

cordon-ceiling - the most that a policy may ask for

# SYNOPSIS

/etc/cordon/ceiling.json

*cordon run --ceiling* _FILE_ ...

# DESCRIPTION

A ceiling has the format of *cordon-policy*(5), with three more keys. A run has
to be within the system's ceiling and within each one that *--ceiling* names.
Otherwise it is refused, and the message names the ceiling and the field. A run
is also refused if a ceiling cannot be read.

Cordon refuses a run whose command could write to the ceiling, to a file that
the ceiling extends, or to a symlink on the way to either.

A ceiling does not restrict *cordon-bwrap*(1), or a user with a shell on the
host.

# FIELDS THAT ALWAYS APPLY

*filesystem.hide*, *filesystem.protect*, *filesystem.tmpfs*, *network.deny*, *syscalls.deny*
	These are added to every run. Note that *tmpfs* gives an empty folder but
	keeps nothing secret, because a run can ask for the real folder at another
	path.

*environment.set*
	These variables are always set, and a run cannot give them other values. A
	run may set any variable that is not listed.

# FIELDS THAT SET A MAXIMUM

*limits*
	Each limit is both the default and the maximum, and a run cannot lift it
	with "none". A limit that is left out is not restricted.

*network.rules*
	A run that allows a host with these rules has to have rules for that host
	too, and each has to lie within one of the ceiling's. They also rule out
	*--net host*. So a ceiling that extends *npm* accepts *--policy npm*, and
	refuses *--allow registry.npmjs.org*.

*workspace.mode*
	This is both the default and the maximum. From least to most, the modes are
	none, read, copy and write. If the field is left out, it is write.

*workspace.path*
	The workspace has to be this folder or lie inside it. If it is left out, the
	workspace may be anything except _/_, a system folder, a shared folder, a
	home folder, or a folder above a home.

# FIELDS THAT FIX A CHOICE

Each of these is the default, and a run cannot choose anything else.

*backend*
	If it is left out, only the default backend is allowed.

*network.proxy*
	If it is left out, no proxy is allowed.

*image*, *engine_socket*, *user*, *workspace.at*
	If one of these is left out, a run may choose any value for it. *image* has
	to have a digest. A run may name that image by a tag.

# FIELDS THAT SAY WHAT MAY BE ASKED FOR

These give a run nothing by themselves. If one is left out, a run cannot ask for
anything of that kind, except that it may always ask to read or write paths in
its workspace.

*filesystem.read*, *filesystem.write*, *filesystem.sockets*, *filesystem.devices*
	These paths, and everything beneath them. A path in *write* may also be
	asked for read-only.

*environment.pass*, *environment.secrets*
	These variables of the host. A variable in *pass* may also be asked for as a
	secret.

*network.allow*, *network.allow_private*
	These hosts and ports. A host in *allow_private* may also be asked for with
	*--allow*.

*network.secrets*
	Each entry's *from* variable, with *--secret-for* and for that entry's host
	only. A variable that a run may pass may also be asked for this way, for any
	host.

*network.publish*
	These ports of the host.

*network.mode*
	With "host", a run may ask for *--net host* or for any other network access.

*syscalls.allow*, *syscalls.nested*, *workspace.git*, *state*, *writable_root*
	A run may ask for the values that the ceiling gives these fields.

# KEYS THAT ONLY A CEILING HAS

These are not inherited through *extends*.

*toolchains*
	A list of folders. A toolchain is shown only if it lies in one of them, or
	in a folder that the ceiling lets a run ask for. If the key is left out, a
	run gets the toolchains on the *PATH* of whoever starts Cordon, and the
	interpreter of the workspace's virtualenv.

*keep_fds*
	The descriptors that *--keep-fd* may name. If it is left out, any may be
	named.

*cgroup_parents*
	The folders in which *--cgroup-parent* has to lie. If the key is left out,
	*--cgroup-parent* may lie anywhere.

# PATHS

In a ceiling, ~ is the home of whoever starts Cordon. A relative path starts at
the workspace of the run that is being checked.

Cordon follows the symlinks in both the ceiling's path and the requested path
before it compares them. It builds the sandbox from those same resolved paths.

An entry allows nothing if its path goes through a symlink that a run under this
ceiling could have made. Name the real path instead. A run could have made any
symlink in the folders that the ceiling's *write*, *sockets*, *devices*, *state*
or *workspace.path* names. Without *workspace.path*, it could also have made one
in any folder that could be a workspace.

Allowing a folder does not allow the credential files, untracked _.env_ files or
git data beneath it, nor _/dev_, _/proc_ or _/sys_. For example, with
"read": ["~"], a run is still refused *--read ~/.ssh*. To allow that, list
_~/.ssh_ itself.

A run could avoid a relative *hide* or *protect* by choosing another workspace.
So Cordon applies such an entry in all of these folders, and matches a pattern
in each of them:

- the workspace that the run chose;
- the workspace that it would have had by default;
- each repository around the chosen workspace;
- each folder from there up to *workspace.path*.

A relative entry does not apply in other projects that lie inside the workspace
or a grant. Use an absolute path for those.

# EXTENDING OTHER POLICIES

A name in a ceiling's *extends* is looked up in the folder _policies_ beside the
ceiling, and then among the built-in policies.

Under a ceiling, a request to *cordon batch* or the library may extend named
policies. It may extend a file only if the ceiling would let the run read that
file.

# EXAMPLE

```
{
  "workspace": {"path": "/builds"},
  "network": {"allow": ["*.example.com"]},
  "limits": {"memory": "4G", "timeout": "1h"}
}
```

# SEE ALSO

*cordon-policy*(5), *cordon-run*(1)
