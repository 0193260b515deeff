cordon-receipt(5)

# NAME

cordon-receipt - how a run ended, and what was enforced

# DESCRIPTION

*cordon run --receipt* _file_ writes one JSON object, however the run ends. The
file is never half written. A value that was not measured is null, and a byte
that is not UTF-8 is shown as U+FFFD. Later releases may add keys.

The command cannot forge a receipt. If _file_ is in a folder that the command
can write, it is hidden from the command, and on the host it holds a
*backend_failed* receipt until the run ends. If _file_ already exists, it is
removed before the command starts, so that an old receipt cannot be mistaken for
that of a run that was killed.

# OUTCOMES

*outcome.kind* is one of these, with Cordon's exit status in parentheses. If
there were several causes, it names the first. For example, a command that is
killed because of a timeout is *timed_out*.

*exited* (the command's), with *code*
	The command exited by itself. That includes exiting with 124, 125 or 137.

*signaled* (128 + _N_), with *signal*
	The command was ended by a signal that did not come through Cordon.

*resource_exhausted* (137), with *resource*
	The resource is *memory*, *cpu_time*, *output* or *disk*. *memory* means
	that the kernel confirmed an out-of-memory kill of any of the run's
	processes. *disk* means that the run reached *--disk*, or was stopped before
	it filled the host's disk.

*timed_out* (124)
	The run reached *--timeout*. If that was during the set-up, *enforced* is
	empty.

*cancelled* (128 + _N_), with *signal*
	Cordon got a signal and passed it on. The signal ended the command, or the
	command was killed 5 seconds later.

*refused* (125), with *reason* and *fix*
	The options or the policy are invalid, or this host cannot enforce them.
	Nothing ran.

*backend_failed* (125), with *reason*
	The sandbox broke, or the output could not be written. This outcome says
	nothing about whether the command succeeded.

*not_started* (126 or 127), with *reason*
	The command is not executable, or was not found.

# FIELDS

*version*
	1.

*command*
	The command and its arguments.

*backend.name*
	The backend that was used.

*enforced*
	What was applied. It is empty if no sandbox was built.

*enforced.limits*
	memory_bytes, swap_bytes, cpus, pids, timeout_ms, cpu_time_ms, output_bytes,
	shm_bytes, disk_bytes and rlimits. Those that a cgroup enforces are read
	back from the kernel.

*enforced.outer_limits*
	The memory_bytes and cpus of the cgroup that Cordon was started in, if it
	has any.

*enforced.cgroup*
	v1 or v2.

*enforced.namespaces*, *enforced.filter*, *enforced.masks*
	The namespaces, the system call filter and the masks that were in force.

*enforced.missing*
	The protections of the default sandbox that this run lacked.

*enforced.methods*
	Which method Cordon used wherever it has several, as it does for making a
	copy.

*usage*
	Always has *wall_ms* and *cpu_ms*. *peak_memory_bytes* is measured if there
	is a memory limit, *pids_limit_hit* if there is a process limit, and
	*disk_bytes* with *--disk*. *private_bytes* is the size limit that the
	private folders shared.

	A run that failed may have three more keys. *outer_oom_kill* means that the
	kernel killed a process because the host, or the cgroup that Cordon was
	started in, ran out of memory. *private_full* means that the run left its
	private folders full. *host_disk_full* means that it was stopped before it
	filled the host's disk.

*network*
	*reached* and *denied* list hosts as host:port, or by name for a look-up.
	*unresolved* lists the host
	names that the command looked up and the sandbox did not resolve. If
	*complete* is false, the lists may lack entries. The whole field is null
	with *--net host*. See *cordon-network*(7).

	*requests* is present if a host with a rule or a secret was asked anything.
	Each entry has a *host*, the *rule* that matched or null, and the counts
	*allowed*, *denied* and *with_secret*. The *deny*, *rules* and *secrets* that
	the relay applied are in *enforced.network*, as a policy has them.

*policy_digest*
	The SHA-256 of the resolved policy, written as compact JSON with sorted
	keys.

*guard_events*
	Present if something happened to a guarded path during the run. Each entry
	has the *path* on the host, a *count*, and one of three values of *kind*.
	"put_back" means that the path was replaced on the host, and Cordon restored
	its guard. "undone" means that Cordon undid a change that git on the host
	would have obeyed. "lost" means that a guard could not be restored, which
	ended the run. See *cordon-guards*(7).

*denials*
	With *--explain*, what the sandbox refused. Each entry has *kind*, *what*
	and *fix*.

# FILES

_/usr/share/cordon/receipt.schema.json_

# SEE ALSO

*cordon-run*(1)
