cordon-checks(5)

# NAME

cordon-checks - cordon.json, the checks that cordon verify runs

# DESCRIPTION

_cordon.json_ lies at the top of the workspace. It says what to run. It cannot
grant paths, hosts or secrets. Comments, a byte-order mark and CRLF are
accepted.

```
{
  "version": 1,
  "setup": [{"name": "fetch", "run": "cargo fetch --locked"}],
  "stages": [
    {"name": "build", "run": "cargo build"},
    {"name": "test", "run": "cargo test", "timeout": "5m"},
    {"name": "lint", "run": "cargo clippy", "advisory": true}
  ],
  "artifacts": ["target/junit.xml"],
  "profiles": {"quick": {"stages": [{"name": "check", "run": "cargo check"}]}}
}
```

# KEYS

*version*
	1, the default.

*stages*
	A list of up to 256 stages. Each needs a unique *name*, and a command in
	*run*, which is given to */bin/sh -c*. *dir* is the folder of the workspace
	to run it in. *timeout* can lower its time limit, but cannot raise it.

	If *advisory* is true, the stage's result is shown, but it neither decides
	the verdict nor stops the stages after it. It runs only on the tree as it is,
	not with the base's tests. At least one stage must not be advisory.

	Cordon knows most about the tests of a stage whose *run* is one plain call
	of a test runner. See *cordon-results*(7).

*setup*
	Stages that install dependencies. They run first, and only they can reach
	the hosts of *--setup-allow*. If one fails, the verdict is *not_run* with
	the reason *dependencies_missing*. They cannot be advisory.

*env*
	Variables for setup and the stages. This key cannot set Cordon's own
	variables, proxy variables, or a variable that holds a secret. *--env*
	overrides a value given here.

*services*
	A list of up to 32 servers that the stages can reach by name. See below.

*artifacts*
	Globs for the files that *--artifacts* keeps.

*tests*
	Globs for further files that *--base* treats as tests, and restores.

*profiles*
	Named sets of the keys above, which *--profile* chooses among. Each key of
	the chosen profile replaces the same key at the top level.

# SERVICES

A service needs a *name*, and *run* or *image* or both.

*name*
	Its host name, made of letters, digits, hyphens and underscores. Two names
	must differ in more than case. "localhost" and "cordon" are reserved.

*run*
	Its command, which is given to */bin/sh -c* in the workspace. It has to stay
	in the foreground.

*image*
	A reference with a digest, as *cordon image pull* prints. Without *run*, the
	image's own command is run.

*port*
	The service is up once this TCP port is open. If there is no port, Cordon
	does not wait for the service.

*health*
	A URL path on *port*. The service is up once a GET of that path is answered
	with a 2xx status. Redirects are not followed.

*env*
	Its variables. The top-level *env* does not apply to services.

## Starting and stopping

Services start after setup, in order. Each starts once the one before it is up,
and has 30 seconds to come up. After the last stage they are stopped in reverse
order, with SIGTERM and, 5 seconds later, SIGKILL. With *--base*, the second run
of the suite gets new services.

The verdict is *not_run* with the reason *services_unavailable* if a service is
not up in time, if it ends, or if its port is closed when a stage ends. A
service that ends also ends the stage that is running. The report's *detail* has
the service's last output.

## What a service has

Network
	It can reach the other services and the running stage over IPv4. It can
	reach nothing outside, whatever *--allow* says. It has to listen on 0.0.0.0.
	It may use any port, and two services may use the same one.

Files
	It has its own copy of the workspace, the home folder and _/tmp_, as setup
	left them. It does not see what the stages build, and they do not see what
	it writes. A service with an image has a private, writable copy of that, as
	with *--writable-root*. Where that option would be refused, the image is
	read-only, and its volumes are empty folders in memory.

Identity
	It is never uid 0, unless its image names that user. If root runs *cordon
	verify*, services are uid 1000.

Limits
	All services share one set of limits, the same as those of one stage.

A service gets no secrets, and none of the sockets that *--socket* grants.
Services need the *native*, *docker* or *podman* backend, and cannot be combined
with *--net host*.

# GLOBS

Globs work as in _.gitignore_. \*\* stands for any number of folders. A glob
with no slash matches at any depth. A glob that matches a folder matches
everything in it. A glob that starts with ! excludes what earlier globs in the
same list matched. Separate folders with /, never with a backslash.

# SEE ALSO

*cordon-verify*(1), *cordon-verify*(7), *cordon-results*(7)
