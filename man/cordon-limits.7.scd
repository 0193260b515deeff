cordon-limits(7)

# NAME

cordon-limits - how limits on memory, CPU, processes, disk and time are enforced

# DESCRIPTION

*--memory*, *--cpus*, *--pids* and *--cpu-time* apply to all of a run's
processes together, and need a cgroup. Cordon finds a place for one by itself.
If it cannot, it refuses the run and prints the commands that provide one.

*--memory* allows no swap. If the kernel kills one process for lack of memory,
the whole run ends.

# WITH NO LIMIT

These protections apply even if you set no limit.

## The private folders share one size

_/tmp_, _/var/tmp_, _/run_, _/dev/shm_, the home folder, each *--tmpfs*, and
what the command writes to toolchain caches are all held in memory. Together
they may take half of the memory that is available when the run starts. What is
available depends on both the host's memory and the limits of your own cgroup.
The folders may hold one file for each 4 KiB of their shared size. Beyond either
limit, a write fails with *ENOSPC*.

A larger *--memory* raises the size, if that much memory is available.
*--shm-size* gives _/dev/shm_ a size of its own.

## The command is killed first

When the host or your cgroup runs out of memory, the kernel kills the command's
processes before any others. If the cause was a cgroup's limit, the run ends as
*resource_exhausted* with the resource *memory*, and the receipt has
*usage.outer_oom_kill*.

## A copy leaves room on the disk

A run in a copy, and *cordon verify*, stop before the disk is full. The space
that they leave unused, called the reserve, is a quarter of the space that was
free at the start, or 1 GiB if that is less. For inodes it is a quarter of those
that were free, or 65,536 if that is less. When only the reserve is left, the
run ends as *resource_exhausted* with the resource *disk*, and the receipt has
*usage.host_disk_full*.

## No zombies are left

Cordon reaps every process that it starts, so a container that runs Cordon needs
no init process.

# DISK

*--disk* limits how much a run may add to the storage that Cordon provides for
it:

- the copy of the workspace;
- writes to toolchain caches;
- the home folder, even one that *--state* keeps;
- the other private folders;
- a private git folder.

Your own folders do not count: that is, a workspace that is not a copy, and each
*--write* grant. The stages of *cordon verify* share one limit. Only the native
backend supports *--disk*.

A file counts as the disk blocks that it occupies, plus 1 KiB. A deleted file
counts for as long as a descriptor is open on it. The receipt's
*usage.disk_bytes* is the highest total that Cordon saw.

The kernel gives an ordinary user no disk quota, so Cordon has to measure. It
does so every 2 ms when the run is near the limit, and once more at the end. A
run can therefore exceed the limit by whatever it writes before the next
measurement is finished. _docs/performance.md_ has figures. A single *fallocate*
call gets all the space that it asks for before Cordon can notice.

A file that has been deleted and closed, but is still mapped into memory, is not
counted. The disk's reserve, described above, still limits it.

# TIME

*--timeout* includes Cordon's own set-up, such as making a copy. There are two
exceptions, where it counts from the start of the command: a warm sandbox of
*cordon batch*, and a Docker or Podman container.

A process in the sandbox watches the deadline as well, so the command is ended
on time even while Cordon itself is suspended, as by Ctrl-Z.

## Mounts that hang

If the host has a FUSE or network mount, a child process first looks at every
path that the set-up needs. If a mount does not answer, the run ends as
*timed_out*.

A process that is waiting for a hung mount may not end even when it is killed.
Cordon stops waiting for it after a few seconds. The process runs no more code,
and ends when the mount answers or is unmounted with *umount -f*.

If a mount stops answering only after that first look, Cordon itself can still
hang. That can happen while it makes a copy, in a warm sandbox, and while it
checks the workspace after a run.

# WHERE THE CGROUP GOES

Cordon uses the first of these places that works. The receipt's
*enforced.cgroup* says whether it was v1 or v2.

. Beneath *--cgroup-parent*. If you give this option, no other place is tried.
  It must name a v2 cgroup of yours that has no processes in it.
. Beneath your own v1 cgroups, if the controllers are on v1 and you may write
  there.
. Beneath your own v2 cgroup, if it already enables the controllers for its
  children.
. Beside your own v2 cgroup, if its parent is delegated to you and yours has no
  limits of its own.
. Beneath your own v2 cgroup, if it is delegated to you and *cordon* is its only
  process. Cordon first moves itself into a child cgroup.
. In a new systemd scope, if systemd is running. Your user manager makes the
  scope, or the system's manager if you are root.

Cordon moves no process but its own. It makes no cgroup in a systemd slice or in
a unit that is not delegated, because systemd may switch controllers off there.

A scope's name starts with "cordon-". It goes away when *cordon* exits. Making
one costs one D-Bus call, through *busctl*, for each *cordon* process.

A scope or a *--cgroup-parent* may lie outside the cgroup in which *cordon* was
started. So that the run does not escape that cgroup's limits, Cordon copies
each of them, such as memory.high or cpu.max, to the run's cgroup. If it cannot
copy one, it refuses the run. Each run gets its own copy of the limits. If
several runs should share the limits of one systemd service, either set
Delegate=yes on the service and make *cordon* its only process, or name a
*--cgroup-parent* inside the service.

A Docker or Podman container lies in the engine's cgroup, and has only the
limits that you ask for.

If Cordon is killed with SIGKILL, no process of the run is left. The next run
removes the empty cgroup.

Under *--nested* the command can mount its own cgroup and write to it. So Cordon
also sets the limits on a cgroup above that one, which the command cannot reach.

# WHAT PROGRAMS SEE

Many programs size their thread pools and heaps from the machine. Cordon shows
them the run's limits in these places:

The CPU affinity
	It has as many CPUs as *--cpus*, rounded up. *nproc*, Go, Rust, the JVM and
	Node's os.availableParallelism() read this. Each run gets the CPUs that the
	fewest other runs are using, counting the runs of all users. A command may
	widen its affinity, but its CPU quota still holds.

_/sys/devices/system/cpu/online_
	It lists the same CPUs. Python's os.cpu_count() and *getconf* read this.

_/sys/fs/cgroup_
	It is the command's cgroup, read-only. Rust reads this, and the JVM and Node
	size their heaps by it. If you start Cordon under a memory or CPU limit, as
	in a container, that limit shows here too, whether or not the run has limits
	of its own. Where there are both, the tighter one shows. The receipt has the
	limits that Cordon was started under in *enforced.outer_limits*.

_/proc/meminfo_
	Its total is *--memory*. *free* and Node's os.totalmem() read this. The file
	does not change during the run, and shows all of the memory as free. Under
	*--nested* it is the host's file, because the kernel would otherwise not let
	an inner sandbox mount _/proc_.

_/proc/cpuinfo_, _/proc/stat_ and *sysinfo*(2) still describe the host. So do
Node's os.cpus() and Python's os.sysconf("SC_PHYS_PAGES").

# SEE ALSO

*cordon-run*(1), *cordon-doctor*(1), *cordon-receipt*(5)
