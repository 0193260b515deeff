cordon-start(1)

# NAME

cordon-start - build a sandbox, and leave it running

# SYNOPSIS

*cordon start* _NAME_ [_OPTIONS_]

# DESCRIPTION

Builds a sandbox as *cordon-run*(1) does, and returns when *cordon-exec*(1) can
run commands in it. It needs the *native* backend.

_NAME_ has up to 100 letters, digits, dots, underscores and hyphens. Each user
has names of their own. A name that is in use is refused.

The sandbox's supervisor is a process of yours. It has a session of its own, and
keeps none of your descriptors. If it is killed, everything inside dies, and the
name is free again. A sandbox with no process in it takes no CPU time.

Only the user who started a sandbox can enter it, and not from inside another
sandbox.

With *--nested*, or before Linux 5.19, a command can execute Cordon's own program
through _/proc/self/exe_. Install Cordon as another user than the one who runs it
then, so that nothing inside can change that file.

Under systemd, the supervisor moves to a scope of its own, so that it outlives
the unit that started it. That unit's limits go with it. An ordinary user's
scopes end at their last logout, unless *loginctl enable-linger* has been run.
The supervisor stays where it is if it has *--owner* or *--cgroup-parent*, or if
systemd gives it no scope.

# OPTIONS

It takes every policy option of *cordon-run*(1), and *--ceiling* and
*--cgroup-parent*. A ceiling also binds what each command adds.

*--timeout*, *--cpu-time*, *--disk*
	These count over the sandbox's whole life. Reaching one ends the sandbox.

*--memory*, *--cpus*, *--pids*
	All commands share these. When memory runs out, the kernel kills the largest
	process, which ends only the command that started it.

*--max-output*
	This applies to each command.

*--receipt* _FILE_, *--changes* _DIR_, *--save-image* _NAME_
	As for *cordon-run*(1). They are written when the sandbox ends. After
	*cordon-stop*(1), the outcome is *exited* with code 0. The receipt has the
	hosts and the guard events of the sandbox's whole life.

*--owner* _PID_
	Stop the sandbox when this process ends.

# EXIT STATUS

0 once the sandbox is ready. Otherwise as for *cordon-run*(1).

# SEE ALSO

*cordon-exec*(1), *cordon-cp*(1), *cordon-ps*(1), *cordon-stop*(1)
