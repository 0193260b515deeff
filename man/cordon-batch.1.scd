cordon-batch(1)

# NAME

cordon-batch - run many commands, each in a fresh sandbox built ahead of time

# SYNOPSIS

*cordon batch* [*--jobs* _n_] [_option_...]

# DESCRIPTION

Reads requests from stdin, and writes a reply to stdout as each command
finishes. *cordon-batch*(5) has the formats. Each command gets a sandbox of its
own, which is usually built before the request arrives.

The environment, and the files of *--policy* and *--ceiling*, are read once, at
the start.

SIGTERM, SIGINT, SIGHUP and SIGQUIT cancel every request that has been read.
Each still gets its reply.

# OPTIONS

*--jobs* _n_
	How many commands run at a time, from 1 to 1024. The default is the number
	of CPUs.

The policy options of *cordon-run*(1) apply to every request, including
*--ceiling* and *--cgroup-parent*. Limits apply to each run separately. A
request's own policy can add grants and replace single values, such as a limit.
Only a ceiling restricts what it may ask for.

# WARM SANDBOXES

Before it gives a command to a sandbox that was built earlier, Cordon checks
everything that the sandbox was built from: the paths, the host's mount table,
the host name, and your git identity. It throws the sandbox away and builds
another if, for example, a masked file has appeared or been replaced, the
workspace or its _.git_ has been replaced, or git's config has changed.

*--timeout* does not count the time that a warm sandbox spent waiting. For a
cold start, it includes the time to build the sandbox.

# FLOW CONTROL

While nobody reads the replies, no request is read and no command starts.
Running commands block when they print, and their limits still apply.

When all jobs are busy, Cordon reads ahead up to 1,024 requests or 16 MiB. A
*cancel* line does not wait behind those queued requests.

If the host runs out of processes or descriptors, a request waits until a
running one has ended.

# EXIT STATUS

0 once every request has its reply, whatever the outcomes. 125 for bad options,
a refused policy, or replies that cannot be written. 128 + N after signal N.

# SEE ALSO

*cordon-batch*(5), *cordon-run*(1), *libcordon*(3)
