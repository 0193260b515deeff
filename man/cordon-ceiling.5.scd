cordon-ceiling(5)

# NAME

cordon-ceiling - the most that a policy may ask

# SYNOPSIS

/etc/cordon/ceiling.json

*cordon run --ceiling* _FILE_ ...

# DESCRIPTION

A ceiling has the format of *cordon-policy*(5). A run has to be within the
system's ceiling and every one that is named, or it is refused. A ceiling does
not bind *cordon-bwrap*(1), or a user with a shell on the host.

Its masks, *syscalls.deny* and *environment.set* always apply. Its limits and
*workspace.mode* are the default and the most. Its *backend*, *image*,
*engine_socket*, *user* and *network.proxy* are the default and the only choice.
If it names no *backend*, only the default one is allowed.

Its grants give nothing by themselves: they are what may be asked for. Where it
lists none, only the default sandbox is allowed. A folder covers what is beneath
it, but for credentials, git data, /dev, /proc and /sys. Paths are compared after
their symlinks are followed. An entry allows nothing if it passes through a
symlink in a folder that a run under the ceiling may write.

A relative *hide* or *protect* applies in the workspace, the default workspace,
the repositories around the workspace, and the folders up to *workspace.path*.

A run that could write the ceiling, or a file that it extends, is refused.

# FURTHER KEYS

Each binds only if it is there.

*workspace.path*
	The folder in which the workspace has to lie. A request may choose all of it.
	The git data of a repository two or more levels inside the chosen workspace
	is writable, unless it is a submodule.

*toolchains*
	Folders. A toolchain outside them and the ceiling's grants is not shown.

*keep_fds*
	The numbers that *--keep-fd* may name.

*cgroup_parents*
	The folders in which *--cgroup-parent* has to lie.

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
