cordon-run(1)

# NAME

cordon-run - run one command in a sandbox

# SYNOPSIS

*cordon run* [_options_] [--] _command_ [_argument_...]

# DESCRIPTION

With no options the command can write the workspace, which is the git repository
around the current folder or else that folder. It can read the system and the
toolchains on *PATH*. It has an empty home, a cleared environment, no network
and no capabilities, and nothing that it starts outlives it.

A relative path is from the current folder. Sizes and times are as in
*cordon-policy*(5).

# POLICY OPTIONS

*cordon verify*, *cordon batch* and *cordon policy* take these too. They add to
the *--policy* files, and a later single value replaces an earlier one.

*--policy* _name_|_file_
	Start from a policy.

*--workspace* _dir_
	Use this folder as the workspace. Without it, a run has none in a system
	folder, a home, or a folder that other programs share, such as _/tmp_.

*--workspace-mode* write|read|copy|none
	With *copy* it is writable, but the real tree is untouched.

*--git* read|write
	With *write* the command can commit. It gets a private git folder, and when the
	run ends its objects, refs and index come back, each ref only if the host has
	not moved it. A commit that cannot take its place is kept under _refs/cordon_.
	Config, hooks and lock files never come back.

*--chdir* _dir_
	Start here.

*--state* _name_
	Use a home that is kept between runs.

*--read* _path_, *--write* _path_
	Grant a path. A FIFO that is only to be read takes no writes. The exact path of
	a credential or of a tool's settings file shows the original.

*--read-at* _source_ _destination_, *--write-at* _source_ _destination_
	Grant it at another path.

*--hide* _path_|_pattern_
	Mask a file or folder. This beats every grant. A value with \*, ? or [ is a
	pattern as in *gitignore*(5), matched at the start, unless it has only brackets
	and names a path that exists. With no slash, or after \*\*/, it matches anywhere
	in the workspace. Untracked _.env_, _.env.\*_ and _.envrc_ at the top of the
	workspace and in the current folder are masked unless a grant names them.

*--protect* _path_
	Hide a folder, its repository and every linked worktree.

*--tmpfs* _path_
	Add a private, empty, writable folder.

*--socket* _path_
	Grant a host socket, or a folder in which to connect and bind.

*--device* _path_
	Grant a device, such as _/dev/kvm_. It also allows every ioctl that is not a
	file system's.

*--user* _uid_[:_gid_]
	Set the identity inside. Files still belong to you outside.

*--env* _name_[=_value_]
	Pass or set a variable.

*--secret* _name_[=_host-name_]
	Pass a host variable, and keep its value out of output and receipts.

*--net* none|host
	With *host* the command shares the host's loopback and routes.

*--allow* _host_[:_port_]
	Allow a way out to a public host: ports 80 and 443 unless one is named.
	\*.example.com allows subdomains.

*--allow-private* _host_:_port_
	The same for a loopback or private address.

*--proxy* _url_
	Reach allowed hosts through this upstream proxy.

*--publish* [_host-port_:]_port_
	Serve a port inside on the host's loopback.

*--memory* _size_, *--cpus* _n_, *--pids* _n_
	Limit the whole process tree. Memory means no swap. *none* lifts a limit.

*--timeout* _time_, *--cpu-time* _time_
	Limit the wall time and the CPU time of the whole tree. *--timeout* includes
	Cordon's own set-up, and holds while Cordon is stopped.

*--max-output* _size_
	Limit stdout and stderr together.

*--shm-size* _size_
	Limit _/dev/shm_.

*--disk* _size_
	The most that the run may add to what Cordon keeps for it: the copy, caches,
	the home folder and the private folders. Cordon measures it, so a fast writer
	passes it a little before the run ends. Native backend only.

*--rlimit* _name_=_value_
	Set as, core, cpu, data, fsize, memlock, nofile, nproc or stack.

*--allow-syscall* _name_, *--deny-syscall* _name_
	Change the filter by a call or a @group. Denying wins.

*--nested*
	Allow sandboxes inside. Masks stay locked.

*--backend* native|landlock|docker|podman|sandbox-exec
	Choose how the policy is enforced. It is never switched silently.

*--image* _name_@sha256:_digest_
	Use this root file system. It is never pulled.

*--engine-socket* _path_
	Use this local engine. *DOCKER_HOST* is ignored.

*--cgroup-parent* _path_
	Make the run's cgroup beneath this one.

*--ceiling* _file_
	Refuse a policy that asks for more than this one.

# OTHER OPTIONS

*--receipt* _file_
	Write a *cordon-receipt*(5), whatever the outcome.

*--changes* _dir_
	Work on a copy, and keep what the command changed for *cordon-diff*(1). The
	folder belongs to one run. If Cordon is killed, *cordon diff* finishes keeping
	the changes.

*--explain*
	Afterwards, list what the sandbox refused, and the options that allow it.

*--save-policy* _file_
	Explain, and save those options as a policy. It adds to a file that it wrote
	before.

*--keep-fd* _n_
	Pass descriptor _n_ to the command. With 0, a pipe on stdin is passed as it is,
	so that others can read it at the same time, and the command can write to it.

# EXIT STATUS

The command's own, or 128 + _N_ for signal _N_; 124 after a timeout; 125 if the
run was refused or the sandbox failed; 126 or 127 if the command could not be
run or found; 137 at a memory, CPU time, disk or output limit. The receipt tells
these apart from a command that exits with the same number.

# EXAMPLES

```
cordon run -- make test
cordon run --memory 2G --timeout 10m --hide '*.pem' -- npm test
```

# SEE ALSO

*cordon*(1), *cordon-policy*(5), *cordon-receipt*(5)
