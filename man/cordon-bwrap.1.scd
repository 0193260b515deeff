cordon-bwrap(1)

# NAME

cordon-bwrap - bubblewrap's command line, on Cordon's mount engine

# SYNOPSIS

*cordon-bwrap* [_option_...] [*--*] _command_ [_argument_...]

# DESCRIPTION

Takes every option of bubblewrap 0.12, with the meaning that *bwrap*(1) gives
it, and works through a link named *bwrap*. *--help* lists the options.
Diagnostics start with "bwrap: ". It adds none of the defaults of
*cordon-run*(1), and no ceiling binds it.

SIGTERM, SIGINT, SIGHUP and SIGQUIT are passed on to the command, which is killed
if it has not ended five seconds later. If the launcher is killed during the
set-up, nothing runs.

# ADDED OPTIONS

With any of these, every process of the sandbox ends with the command.

*--memory* _size_, *--cpus* _n_, *--pids* _n_
	Limits for all of the sandbox's processes, its reaper included.

*--timeout* _time_
	Ends the sandbox this long after the command has started.

*--receipt* _file_
	Writes how the run ended: see *cordon-receipt*(5).

A hostile command must not be able to signal the launcher or write its own
cgroup. Use *--unshare-pid --new-session*, *--cap-drop ALL* as root, and no
writable _/sys/fs/cgroup_.

# EXIT STATUS

The command's, or 128 + N if signal N ended it. 1 if the sandbox or the command
could not be started. 124 after *--timeout*, and 137 at *--memory*.

# SEE ALSO

*bwrap*(1), *cordon-run*(1)
