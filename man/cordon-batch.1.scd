cordon-batch(1)

# NAME

cordon-batch - run many commands, each in a fresh sandbox that is already warm

# SYNOPSIS

*cordon batch* [*--jobs* _n_] [_option_...]

# DESCRIPTION

Reads requests from stdin and writes replies to stdout, in order of completion:
see *cordon-batch*(5). Sandboxes are built ahead and used once. One that no
longer fits the host's files is built again before its command starts.

While the replies are not read, no request is read and no command starts.

SIGTERM, SIGINT, SIGHUP and SIGQUIT cancel every request that has been read, and
each gets its reply.

# OPTIONS

*--jobs* _n_
	How many commands run at a time, from 1 to 1024. The default is the number
	of CPUs.

The policy options of *cordon-run*(1), *--ceiling* and *--cgroup-parent* apply to
every request. Limits are for each run. A request can replace or add to the
policy; only a ceiling binds it.

# EXIT STATUS

0 once every request has its reply, whatever the outcomes. 125 for bad options, a
refused policy, or replies that cannot be written. 128 + N after signal N.

# SEE ALSO

*cordon-batch*(5), *cordon-run*(1), *libcordon*(3)
