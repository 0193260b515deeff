cordon-receipt(5)

# NAME

cordon-receipt - how a run ended, and what was enforced

# DESCRIPTION

*cordon run --receipt* _file_ writes one JSON object, whole or not at all, for
every outcome. What was not measured is null. Later releases may add keys.

The command cannot forge it. A _file_ in a folder that the command can write is
masked, and until the run ends it holds a *backend_failed* receipt. An earlier
_file_ is removed before the command starts, so it cannot pass for the receipt
of a run that was killed. A byte that is not UTF-8 is shown as U+FFFD.

# OUTCOMES

*outcome.kind* is one of these, with the exit status in brackets. The first
cause wins: a timeout that leads to a kill is a timeout.

*exited* (the command's), with *code*
	Also for a command that exits 124, 125 or 137 by itself.

*signaled* (128 + _N_), with *signal*
	A signal that did not come through Cordon ended it.

*resource_exhausted* (137), with *resource*
	*memory*, if the kernel confirmed an out-of-memory kill anywhere in the tree;
	*cpu_time*; *output*; or *disk*, at *--disk* or before the host's disk is full.

*timed_out* (124)
	It reached *--timeout*. If that was during the set-up, *enforced* is empty.

*cancelled* (128 + _N_), with *signal*
	Cordon passed the signal on, and the command died of it or was killed
	5 seconds later.

*refused* (125), with *reason* and *fix*
	Bad usage or policy, or this host cannot enforce it. Nothing ran.

*backend_failed* (125), with *reason*
	The sandbox broke, or the output could not be written. It says nothing
	about the command.

*not_started* (126 or 127), with *reason*
	The command is not executable, or was not found.

# FIELDS

*version*, *command*, *backend.name*
	1, the arguments, and the backend.

*enforced*
	What was applied; empty if no sandbox was built. *limits* has memory_bytes,
	swap_bytes, cpus, pids, timeout_ms, cpu_time_ms, output_bytes, shm_bytes,
	disk_bytes and rlimits, with those of the cgroup read back from the kernel.
	*outer_limits* has the memory_bytes and cpus of the caller's cgroup, if it has
	any. *cgroup* is v1
	or v2. *namespaces*, *filter* and *masks* name what was in force. *missing*
	lists the protections of the default sandbox that this run lacked. *methods*
	says how something was done where there is a choice.

*usage*
	*wall_ms* and *cpu_ms*; *peak_memory_bytes* with a memory limit;
	*pids_limit_hit* with a process limit; *disk_bytes* with *--disk*.
	*private_bytes* is the size that the private folders shared. A run that
	failed may have *outer_oom_kill*, if the kernel killed a process because the
	caller's cgroup or the host ran out of memory; *private_full*, if it left its
	private folders full; or *host_disk_full*.

*network*
	*reached* and *denied*, as host:port, and *unresolved* names. Null with
	*--net host*.

*policy_digest*
	SHA-256 of the resolved policy as compact JSON with sorted keys.

*guard_events*
	Present if something happened to a guarded path during the run. Each has the
	*path* on the host, a *count* and a *kind*: put_back, for a guard whose path the
	host replaced; undone, for a change that git on the host would have obeyed; or
	lost, for a guard that could not be put back, which ended the run.

*denials*
	With *--explain*: *kind*, *what* and *fix* for each.

# FILES

_/usr/share/cordon/receipt.schema.json_

# SEE ALSO

*cordon-run*(1)
