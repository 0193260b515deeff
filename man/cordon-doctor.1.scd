cordon-doctor(1)

# NAME

cordon-doctor - what this host can enforce, and how to fix the rest

# SYNOPSIS

*cordon doctor* [_OPTIONS_]

*cordon doctor --tools* [_OPTIONS_] [_TOOL_...]

# DESCRIPTION

Tries each mechanism as the calling user: user namespaces, seccomp, the native
and landlock backends, each cgroup limit, workspace copies, the relay and
*--nested*. For a mechanism that works, it says which features that enables, and
for a backend also which protections the backend lacks. For one that does not
work, it gives the cause and the fix.

It changes no setting, and contacts no container engine unless *--backend* names
one.

# OPTIONS

*--backend* _NAME_, *--image* _REFERENCE_, *--engine-socket* _PATH_, *--cgroup-parent* _PATH_
	As for *cordon-run*(1). For a backend other than *native*, it tries that
	backend, and then each limit, copies and the relay through it.

*--json*
	Print an object with *version*, *kernel* and *mechanisms*. Each mechanism
	has *id*, *works*, *enables*, *detail*, *fix* and *missing*.

*--tools*
	Compare tools instead. It takes the policy options of *cordon-run*(1), and
	needs the native backend and no image.

# COMPARING TOOLS

With *--tools* it runs the version command of each _TOOL_, or of each known tool
on *PATH*, outside the sandbox and inside. It compares the first line that has a
version number. Where that differs, it looks for the fewest *--read*, *--tmpfs*,
*--env* and *--allow-syscall* options that make it the same, and prints them.
It tries only what *--explain* would suggest.

The runs outside, and those that try a fix, have a mount namespace in which the
workspace is empty, and so is any git working tree around it. Only plain version
numbers are carried over, from
_.tool-versions_, _mise.toml_, _rust-toolchain.toml_, _.nvmrc_,
_.python-version_ and their like. So no program or setting of the workspace can
take part. The runs outside have no network. Each run may take 30 seconds.

With *--json* it prints an object with *version* and *tools*. Each tool has
*name*, *path*, *command*, *status*, *outside*, *inside*, *detail* and *fix*.
The status is *same*, *differs* or *not_compared*. The last is for a tool that
is in the workspace, that the workspace's other settings choose, or that fails
outside.

# WHY USER NAMESPACES ARE REFUSED

*cordon doctor* tells the causes apart like this:

The seccomp filter of a container or another sandbox
	A system call that the kernel always answers with *EINVAL* gets a different
	answer.

A sysctl
	user.max_user_namespaces or kernel.unprivileged_userns_clone is 0.

AppArmor, as on Ubuntu 24.04
	Neither of the above applies, and either AppArmor's restriction of user
	namespaces is on or a profile confines the caller.

# EXIT STATUS

0 if the default sandbox, or the backend that is named, works; 1 if it does not;
125 for bad usage. With *--tools*, 1 means that a tool differs.

# SEE ALSO

*cordon*(1), *cordon-conformance*(1)
