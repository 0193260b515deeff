cordon-bwrap(1)

# NAME

cordon-bwrap - a replacement for bubblewrap that can also set limits

# SYNOPSIS

*cordon-bwrap* [_option_...] [*--*] _command_ [_argument_...]

# DESCRIPTION

Takes every option of bubblewrap 0.12, with the meaning that *bwrap*(1) gives
it. It can be called through a link named *bwrap*. *--help* lists the options.
Error messages start with "bwrap: ". It adds none of the defaults of
*cordon-run*(1), and no ceiling applies to it.

SIGTERM, SIGINT, SIGHUP and SIGQUIT are passed on to the command, which is
killed if it has not ended five seconds later. If *cordon-bwrap* is killed
during the set-up, nothing runs.

# ADDED OPTIONS

With any of these, every process of the sandbox ends with the command.

*--memory* _size_, *--cpus* _n_, *--pids* _n_
	Limits for all of the sandbox's processes together, including its PID 1.

*--timeout* _time_
	Ends the sandbox after this long. The time includes the sandbox's set-up.

*--receipt* _file_
	Writes how the run ended: see *cordon-receipt*(5).

A hostile command could escape these limits by signalling *cordon-bwrap* or by
writing to its own cgroup. To prevent that, use *--unshare-pid --new-session*,
add *--cap-drop ALL* if you are root, and do not make _/sys/fs/cgroup_ writable.

# EXIT STATUS

The command's, or 128 + N if signal N ended it. 1 if the sandbox or the command
could not be started. 124 after *--timeout*, and 137 after an out-of-memory
kill.

# SEE ALSO

*bwrap*(1), *cordon-run*(1)
