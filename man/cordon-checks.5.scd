cordon-checks(5)

# NAME

cordon-checks - cordon.json, the checks that cordon verify runs

# DESCRIPTION

_cordon.json_ lies at the top of the workspace. It says what to run, never what
may be reached. Comments, a byte-order mark and CRLF are accepted.

```
{
  "version": 1,
  "setup": [{"name": "fetch", "run": "cargo fetch --locked"}],
  "stages": [
    {"name": "build", "run": "cargo build"},
    {"name": "test", "run": "cargo test", "timeout": "5m"}
  ],
  "artifacts": ["target/junit.xml"],
  "profiles": {"quick": {"stages": [{"name": "check", "run": "cargo check"}]}}
}
```

# KEYS

*version*
	1, the default.

*stages*
	At most 256. Each has a *name* of its own and *run*, which goes to
	*/bin/sh -c*. *dir* is its folder in the workspace. *timeout* can only lower
	its time limit.

*setup*
	Stages that install dependencies. Only they reach the hosts of
	*--setup-allow*. If one fails, the verdict is *dependencies_missing*.

*env*
	Variables for the commands; not Cordon's, a proxy's or a secret's. *--env*
	replaces one.

*services*
	At most 32 servers that the stages reach by name. Each has a *name*, *run*
	or *image* or both, and may have *port*, *health* and *env*. They start in
	order after *setup*, each in its own sandbox with no way out. Each has 30
	seconds to open its *port* on 0.0.0.0 or, with *health*, to answer 2xx at that
	path. If one does not, or ends, the verdict is *services_unavailable*.

*artifacts*
	Globs for the files that *--artifacts* keeps.

*tests*
	Globs for more files that *--base* restores.

*profiles*
	Named sets of the keys above. Those that a profile has replace the top
	level's.

# GLOBS

As in _.gitignore_: *\*\** stands for any folders, a glob without a slash matches
at any depth, and one that matches a folder matches all that is in it. One that
starts with *!* takes back what earlier ones in its list match. Folders are
separated by */*, never by a backslash.

# SEE ALSO

*cordon-verify*(1)
