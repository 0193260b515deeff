libcordon(3)

# NAME

libcordon - run sandboxed commands from a program

# SYNOPSIS

```
#include <cordon/cordon.h>    /* pkg-config --cflags --libs cordon */

cordon_pool *cordon_pool_new(const char *options);
const char *cordon_pool_error(const cordon_pool *pool);
void cordon_pool_free(cordon_pool *pool);

cordon_run *cordon_spawn(cordon_pool *pool, const char *request, int stdio[3]);
cordon_run *cordon_spawn_argv(cordon_pool *pool, const char *request,
    const char *const *argv, const void *input, size_t input_size, int stdio[3]);
int cordon_wait(cordon_run *run, int timeout_ms);
int cordon_fd(const cordon_run *run);
void cordon_cancel(cordon_run *run);
const char *cordon_reply(cordon_run *run);
const char *cordon_receipt(cordon_run *run);
const char *cordon_outcome(cordon_run *run);
int cordon_status(cordon_run *run);
const char *cordon_output(cordon_run *run, int stream, size_t *size,
    size_t *dropped);
void cordon_run_free(cordon_run *run);

const char *cordon_version(void);
```

# DESCRIPTION

Any thread may call any function, as long as the pool or run that it passes has
not been freed. No function installs a signal handler, changes the process's
state, prints or exits, and none is a cancellation point. The ABI of
_libcordon.so.1_ is stable.

The library starts the program *cordon-helper*, which it finds relative to its
own file. The helper keeps the environment and the current folder that your
process had when the helper started. The helper is reaped when its pool and all
its runs have been freed.

## Pools

*cordon_pool_new* makes a pool, which builds sandboxes ahead of time. _options_
is NULL or a JSON object:

*policy*
	A *cordon-policy*(5), or a list of them, for every run.

*size*
	How many sandboxes are kept ready. The default is 2. The maximum is the hard
	limit on open files divided by 16. *size* does not limit how many runs go on
	at once.

*ceilings*, *cgroup_parent*
	A list of files, and a path, as for *--ceiling* and *--cgroup-parent*.

*cordon_pool_error* returns NULL, or the receipt of a pool that was refused.
*cordon_pool_free* does not stop the pool's runs. Once those are freed too, the
lasting sandboxes that the pool has started end.

## Runs

*cordon_spawn* takes a request of *cordon-batch*(5), without *stream*. _pool_
may be NULL. *cordon_spawn_argv* takes the command and the input as C arguments
instead of JSON, and its _request_ may be NULL. A command or an input that is
given both ways is refused.

_stdio_ is NULL, or one of these for each stream:

*CORDON_COLLECT*
	Input comes from the request, and output goes into the reply. This is the
	default.

*CORDON_PIPE*
	The call replaces this value with your end of a pipe, which you have to
	close. If the request was refused before the pipe was made, it is replaced
	with -1.

a descriptor
	It is treated as *cordon-run*(1) treats its own streams. You still have to
	close it.

*cordon_wait* returns 1 once the run has ended, and 0 if _timeout_ms_ passes
first. With a negative timeout it waits until the run ends.

*cordon_wait* also sends the input and collects the output. So an event loop
should call it with a timeout of 0 whenever the descriptor from *cordon_fd* is
readable. *cordon_fd* returns -1 only for a run that has already failed because
no descriptor was free.

*cordon_cancel* sends the command SIGTERM, and kills it five seconds later.
*cordon_run_free* cancels a run that has not ended, and waits for it.

## Results

These return NULL or -1 until *cordon_wait* has returned 1. The strings belong
to the run, and are freed with it.

*cordon_reply* is the reply of *cordon-batch*(5), and *cordon_receipt* the same
without the output. *cordon_outcome* is its *outcome.kind*, and *cordon_status*
the exit status of *cordon-run*(1). *cordon_output* is the collected bytes of
stream 1 or 2, followed by a NUL.

# C++

_<cordon/cordon.hpp>_ needs C++17. In the namespace *cordon*:

*Policy*
	A builder, such as *Policy().read("/data").memory("2G")*. *add* takes JSON.

*Command*
	*argv*, *policy*, *input*, *stdio* and *capture*.

*spawn*(command), *Pool::spawn*(command)
	Return a *Run*. A *Pool* whose policy is refused throws
	*std::runtime_error*.

*Sandbox*
	A lasting sandbox, in a pool of its own. It has *name*, *spawn*, *copy_in*,
	*copy_out*, *snapshot* and *stop*.
	If it cannot be built, it throws *std::runtime_error*.

*Run*
	*wait*, *wait_for*, *wait_until*, *cancel*, *fd*, *pipe* and *close_pipe*.
	Its destructor is *cordon_run_free*.

*Receipt*
	*outcome*, *status*, *out*, *err*, *dropped_bytes* and *json*.

# ERRORS

A function that makes a handle returns NULL only when out of memory. Any other
failure is reported as a run whose outcome is *refused* or *backend_failed*, and
whose receipt gives the reason.

# SEE ALSO

*cordon-batch*(5), *cordon-policy*(5), *cordon-receipt*(5), *cordon-run*(1)
