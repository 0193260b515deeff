cordon-exec(1)

# NAME

cordon-exec - run a command in a running sandbox

# SYNOPSIS

*cordon exec* _NAME_ [_OPTIONS_] [--] _COMMAND_ [_ARG_...]

# DESCRIPTION

Runs a command in a sandbox that *cordon-start*(1) has built, with exactly that
sandbox's confinement. The terminal, signals and exit statuses are those of
*cordon-run*(1).

The command never gets your own descriptors. Its streams are pipes or a private
terminal, which *cordon exec* relays. So a file on stdin cannot be read twice.

If the command exits or dies of a signal, *cordon exec* returns at once. What the
command has started runs on, within its limits on memory, CPUs and processes. Its
further output is dropped.

If the command reaches a limit or is cancelled, or if *cordon exec* is killed,
all that the command has started is killed too. The same goes if something
inside kills or stops the process of Cordon's that is the command's parent.

If the sandbox ends first, the command's outcome says why. For a day, so does the
refusal of its name.

Before it returns, *cordon exec* waits until whatever the command has planted for
the host's git is undone: see *cordon-guards*(7). It then prints the sandbox's
notices, such as a host that was denied. If commands overlap, a notice goes to
the first that ends. An option that a notice suggests is for *cordon start*.

# OPTIONS

These bind only this command and what it starts.

*--env*, *--secret*, *--user*
	As for *cordon-run*(1). Values come from the environment of *cordon exec*.
	The sandbox's own secrets stay out of the output too. Whichever user a
	command is inside, it has the same files.

*--chdir* _DIR_
	The default is the sandbox's *--chdir*. With none, it is the current folder if
	that is in the workspace, and otherwise where *cordon run* would have started.

*--memory*, *--cpus*, *--pids*, *--timeout*, *--cpu-time*, *--max-output*, *--rlimit*
	A limit that is looser than the sandbox's is refused.

*--receipt* _FILE_
	Write a *cordon-receipt*(5) of this command. The hosts that were reached and
	the guard events are only in the sandbox's own. Unlike that of *cordon run*,
	this file is not hidden. Keep it where no command can write.

# SEE ALSO

*cordon-start*(1), *cordon-cp*(1), *cordon-sandbox*(7)
