cordon-run(1)

# NAME

cordon-run - run one command in a sandbox

# SYNOPSIS

*cordon run* [_options_] [--] _command_ [_argument_...]

# DESCRIPTION

With no options the command can write the workspace, which is the git repository
around the current folder or else that folder. It can read the system folders
and the toolchains on *PATH*. It has an empty home, a cleared environment, no
network and no capabilities, and nothing that it starts outlives it.
*cordon-sandbox*(7) has the exact rules.

A relative path starts at the current folder. Sizes and times are as in
*cordon-policy*(5).

# POLICY OPTIONS

*cordon verify*, *cordon batch* and *cordon policy* take these options too. The
options are applied after the *--policy* files. Lists, such as granted paths,
add up. For a single value, such as a limit, the last one wins.

*--policy* _name_|_file_
	Start from a named policy or a policy file. See *cordon-policy*(5).

*--workspace* _dir_
	Use this folder as the workspace. Without this option, a run has no
	workspace if it starts in a system folder, a home, or a shared folder such
	as _/tmp_.

*--workspace-mode* write|read|copy|none
	What the command may do with the workspace. The default is *write*. With
	*copy* it can write, but your real files stay as they are. See
	*cordon-copies*(7).

*--workspace-at* _path_
	Show the workspace at this absolute path instead of its own. The masks and
	grants in it move with it, and so do the paths in variables. *--chdir* and
	*--hide* may name either place. Native backend only.

*--git* read|write
	With *write* the command can commit. It gets a private git folder, and
	Cordon brings its commits into your repository when the run ends. Changes to
	config and hooks never come back. See *cordon-commits*(7).

*--chdir* _dir_
	Start the command in this folder.

*--state* _name_
	Use a home folder that is kept between runs. See *cordon-state*(1).

*--read* _path_, *--write* _path_
	Let the command read, or read and write, a file or folder. A FIFO that is
	granted with *--read* cannot be written. To show a credential, or the
	original of a tool's settings file, grant its exact path.

*--read-at* _source_ _destination_, *--write-at* _source_ _destination_
	Grant _source_, and show it inside at _destination_.

*--hide* _path_|_pattern_
	Show an empty file or folder in place of this one. This wins over every
	grant. A value that contains \*, ? or [ is a pattern as in *gitignore*(5),
	and is matched when the run starts. Untracked _.env_ files are hidden by
	default. *cordon-sandbox*(7) has the rules for both.

*--protect* _path_
	Hide a folder, the repository that it is in, and all of that repository's
	worktrees.

*--tmpfs* _path_
	Add a private, empty, writable folder.

*--socket* _path_
	Grant a socket of the host, or a folder in which the command may connect to
	sockets and make its own.

*--device* _path_
	Grant a device, such as _/dev/kvm_. This also allows every ioctl request
	except those of file systems.

*--user* _uid_[:_gid_]
	Run as this user inside. On the host, the files that it makes still belong
	to you.

*--env* _name_[=_value_]
	Pass one of your variables to the command, or set it to _value_.

*--secret* _name_[=_host-name_]
	Pass a host variable, and keep its value out of output and receipts. With
	_host-name_, the value comes from the variable of that name. See
	*cordon-secrets*(7).

*--net* none|host
	With *host* the command shares the host's whole network. The default is
	*none*.

*--allow* _host_[:_port_]
	Let the command connect to a public host, on ports 80 and 443 unless you
	name one. \*.example.com allows subdomains, and '\*' any public host. See
	*cordon-network*(7).

*--allow-private* _host_:_port_
	Like *--allow*, for a host that may have a loopback or private address.

*--deny* _host_[:_port_]
	Keep the command from this host, whatever allows it. Without a port, it
	covers every port.

*--rule* '_method_[,_method_] _host_[:_port_]/_path_'
	Once an allowed host has a rule, only the HTTP requests that match one of
	its rules pass. A \* in _path_ matches anything. See *cordon-network*(7).

*--secret-for* _host_[:_port_] _name_[=_host-name_]
	Give the command a placeholder in the variable _name_. The relay puts the
	value of your variable in its place, in request headers to this allowed host
	and nowhere else. See *cordon-secrets*(7).

*--proxy* _url_
	Reach allowed hosts through this upstream proxy.

*--publish* [_host-port_:]_port_
	Make a port of the sandbox available on the host's loopback.

*--memory* _size_, *--cpus* _n_, *--pids* _n_
	Limit all of the run's processes together. *--memory* also forbids swap. The
	value *none* lifts a limit. See *cordon-limits*(7).

*--timeout* _time_, *--cpu-time* _time_
	Limit the elapsed time, or the total CPU time of all processes. *--timeout*
	includes Cordon's own set-up, and applies even while Cordon is suspended, as
	by Ctrl-Z.

*--max-output* _size_
	Limit stdout and stderr together.

*--shm-size* _size_
	Limit _/dev/shm_.

*--disk* _size_
	Limit what the run may add to a copy of the workspace, to caches, and to its
	home and other private folders. Cordon enforces this by measuring at
	intervals, so a fast writer gets somewhat past the limit before it is
	stopped. Only the native backend supports it.

*--rlimit* _name_=_value_
	Set a resource limit of *setrlimit*(2). The names are *as*, *core*, *cpu*,
	*data*, *fsize*, *memlock*, *nofile*, *nproc* and *stack*.

*--allow-syscall* _name_, *--deny-syscall* _name_
	Allow or deny a system call, or a @group of them. If a call is both allowed
	and denied, it is denied.

*--nested*
	Let the command start sandboxes of its own. It still cannot remove a mask.

*--backend* native|landlock|docker|podman|sandbox-exec
	Choose how the policy is enforced. Cordon never falls back to another
	backend.

*--image* _reference_
	Use this image as the root file system: _name_, _name_:_tag_ or
	_name_@sha256:_digest_. A run never downloads it. With no workspace, the
	command starts in the image's *WorkingDir*. See *cordon-image*(1).

*--writable-root*
	With *--image*: the whole root is a private copy on disk, with the home and
	_/tmp_, and is under *--disk*. The command is root inside, unless *--user*
	says otherwise, and has no more power than any other. It cannot be combined
	with *--state*. Native backend only.

*--engine-socket* _path_
	Use the local Docker or Podman at this socket. *DOCKER_HOST* is ignored.

*--cgroup-parent* _path_
	Make the run's cgroup beneath this one.

*--ceiling* _file_
	Refuse a policy that asks for more than this file allows. See
	*cordon-ceiling*(5).

# OTHER OPTIONS

*--receipt* _file_
	Write a *cordon-receipt*(5), whatever the outcome.

*--changes* _dir_
	Work on a copy, and keep what the command changed for *cordon-diff*(1). Each
	run needs a _dir_ of its own. If Cordon is killed, *cordon diff* finishes
	saving the changes.

*--save-image* _name_[:_tag_]
	With *--writable-root*: if the command exits 0, keep the root as an image.
	The receipt has its reference in *backend.saved_image*. If it cannot be
	saved, the exit status is 125.

*--explain*
	Afterwards, list what the sandbox refused, and the options that allow it.

*--save-policy* _file_
	Like *--explain*, and also save the suggested options as a policy. If an
	earlier *--save-policy* wrote _file_, Cordon adds to it.

*--keep-fd* _n_
	Pass descriptor _n_ to the command unchanged. Use *--keep-fd 0* if other
	processes read the same pipe on stdin. The command can then also write to
	that pipe.

# EXIT STATUS

Normally the command's own status, or 128 + _N_ if signal _N_ ended it.
Otherwise:

*124*
	The run timed out.

*125*
	The run was refused, or the sandbox failed.

*126*, *127*
	The command could not be executed, or was not found.

*137*
	The run reached its limit on memory, CPU time, disk or output.

The receipt tells these apart from a command that exits with the same number.

# EXAMPLES

```
cordon run -- make test
cordon run --memory 2G --timeout 10m --hide '*.pem' -- npm test
```

# SEE ALSO

*cordon*(1), *cordon-policy*(5), *cordon-receipt*(5), *cordon-sandbox*(7)
