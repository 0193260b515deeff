cordon-policy(5)

# NAME

cordon-policy - the format of a policy file

# DESCRIPTION

A policy is a JSON object of at most 16 MiB, in UTF-8 or UTF-16. Comments, a
byte-order mark and CRLF are accepted. An unknown key, a repeated key or a wrong
type is an error that names the place. Every field may be left out.
A byte that is not UTF-8 is written \\udc80 to \\udcff, as Python does.

A *size* is bytes, or a number with K, M, G or T, in powers of 1024: 512M, 512MiB
and 1.5G. A *time* is seconds, or parts in ms, s, m, h and d: 500ms and 1h30m.
A *path* may start with ~, your home; a relative one is from the workspace.

# FIELDS

Each means what its option does in *cordon-run*(1).

*version*
	1.

*extends*
	A name or a file, or a list of them (*--policy*). A relative file is from
	the file that names it.

*workspace*
	*path*, *mode* and *git*.

*chdir*, *state*, *user*, *backend*, *engine_socket*, *image*
	Strings.

*filesystem*
	Lists of paths: *read*, *write*, *hide*, *protect*, *tmpfs*, *sockets* and
	*devices*. An item of *read* or *write* may be {"path": _source_, "at":
	_destination_}. An item of *hide* may be a pattern, as for *--hide* in
	*cordon-run*(1); it starts at the top of the workspace.

*environment*
	*pass*, a list of names; *set*, an object; *secrets*, a list of _name_ or
	_name_=_host-name_.

*network*
	*mode* and *proxy*, and the lists *allow*, *allow_private* and *publish*.

*limits*
	The sizes *memory*, *disk*, *output* and *shm*; the numbers *cpus* and *pids*;
	the times *timeout* and *cpu_time*; and *rlimits*, an object. Each may be "none".

*syscalls*
	The lists *allow* and *deny*, and *nested*, true or false.

# EXAMPLE

```
{
  "version": 1,
  "filesystem": {"read": ["~/datasets"], "hide": [".env"]},
  "environment": {"pass": ["CI"]},
  "limits": {"memory": "2G", "cpus": 2, "timeout": "10m"}
}
```

# FILES

_/usr/share/cordon/policy.schema.json_

# SEE ALSO

*cordon-policy*(1), *cordon-run*(1)
