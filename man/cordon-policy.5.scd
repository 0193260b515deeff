cordon-policy(5)

# NAME

cordon-policy - the format of a policy file

# DESCRIPTION

A policy is a JSON object, in UTF-8 or UTF-16. Comments, a byte-order mark and
CRLF are accepted. An unknown key, a repeated key or a wrong type is an error
that says where it is. Every field may be left out. A byte that is not UTF-8 is
written as \\udc80 to \\udcff, as in Python.

A *size* is a number of bytes, or a number followed by K, M, G or T, which are
powers of 1024. Examples are 512M, 512MiB and 1.5G.

A *time* is a number of seconds, or one or more numbers each followed by ms, s,
m, h or d. Examples are 500ms and 1h30m.

A *path* may start with ~, which is your home. A relative path starts at the
workspace.

# FIELDS

Each field has the same meaning as the matching option of *cordon-run*(1).

*version*
	1.

*extends*
	A policy's name or file, as for *--policy*, or a list of them. They are
	applied first, in order. A relative path starts at the folder of the file
	that names it.

*workspace*
	An object with *path* (*--workspace*), *mode* (*--workspace-mode*), *at*
	(*--workspace-at*) and *git* (*--git*).

*chdir*, *state*, *user*, *backend*, *engine_socket*, *image*
	Strings.

*writable_root*
	True or false.

*filesystem*
	Lists of paths: *read*, *write*, *hide*, *protect*, *tmpfs*, *sockets* and
	*devices*. An item of *read* or *write* may be {"path": _source_, "at":
	_destination_}. An item of *hide* may be a pattern, as for *--hide* in
	*cordon-run*(1). A relative pattern starts at the top of the workspace.

*environment*
	*pass* is a list of variables to pass. *set* is an object of variables and
	their values. *secrets* is a list of _name_ or _name_=_host-name_.

*network*
	The strings *mode* (*--net*) and *proxy*, and the lists *allow*,
	*allow_private*, *deny* and *publish*. *rules* (*--rule*) is a list of
	objects with the list *methods* and the strings *host* and *path*. *secrets*
	(*--secret-for*) is a list of objects with *host*, *name* and, if the host's
	variable has another name, *from*.

*limits*
	The sizes *memory*, *disk*, *output* (*--max-output*) and *shm*
	(*--shm-size*); the numbers *cpus* and *pids*; the times *timeout* and
	*cpu_time*; and *rlimits*, an object. Each may be "none".

*syscalls*
	The lists *allow* and *deny*, and *nested*, which is true or false.

# LIMITS

- One file may have up to 16 MiB and 250,000 JSON values, nested up to 64 deep.
- *extends* may reach up to 256 files, of 64 MiB in all.
- There may be up to 20,000 grants and masks, and up to 20,000 entries in any
  list.
- *hide* may have up to 1,000 patterns. They may match up to 20,000 paths, and
  search up to 2,000,000 files.
- There may be up to 1,000 secrets, 1,000 rules, 10,000 allowed hosts and 10,000
  denied hosts.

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
