cordon-sandbox(7)

# NAME

cordon-sandbox - the exact rules for what a sandboxed command can see and do

# DESCRIPTION

This page describes the *native* backend, which is the default on Linux. *cordon
policy --plan* prints the steps that build the sandbox for the current folder.
*cordon*(1) says where to find the guide and the glossary.

Some protections cannot be given on every kernel or with every option. The
receipt then lists them in *enforced.missing*, by the names given below.

# THE DEFAULT SANDBOX

*Workspace*
	The git repository around the current folder, or else the current folder. It
	is writable, and has the same path as on the host.

*Git*
	Git can read the repository, including linked worktrees, submodules and
	nested repositories. Each _.git_ is read-only and shows no credentials. See
	*cordon-guards*(7), which also lists git's variables and the layouts that
	need a grant.

*Readable files*
	_/usr_, _/etc_, _/bin_, _/lib\*_, the Nix and Guix stores, and the
	toolchains on *PATH*. Of _/sys_, the parts that describe the CPUs, the
	memory and the command's network interfaces. No other file of the host exists
	inside.

*Credentials*
	The paths listed in _policies/credentials.json_ cannot be read, even if a
	folder above them is granted. The same goes for untracked _.env_ files. Only
	a grant of the exact path shows one.

*Settings*
	The settings of git and the package tools are shown without their tokens.
	See *cordon-settings*(7).

*Private folders*
	The home folder, _/tmp_, _/var/tmp_, _/run_ and _/dev/shm_ belong to the run
	and start empty. They are held in memory and count toward *--memory*. See
	*cordon-limits*(7).

*Environment*
	Only *PATH*, *HOME*, *USER*, *LOGNAME*, *SHELL*, *TMPDIR* and
	*PWD*; the locale, time
	zone, terminal and colour settings; and the variables that say where
	toolchains are.

*Network*
	Only a loopback interface of its own, where *ping* works and uid 0 may use any
	port. Name look-ups fail at once. If the
	command then fails, Cordon names the *--allow* option that it needed.

*Processes*
	The command has its own user, mount, PID, IPC, UTS, network and cgroup
	namespaces. It has no capabilities, cannot gain privileges, and may make
	only the system calls on an allow-list. It inherits only descriptors 0, 1
	and 2. No process outlives the run.

*Identity*
	The command has your uid and user name, and the files that it makes are
	yours. If root starts a run in another user's workspace, the files belong to
	that user. Other users' files seem to belong to _nobody_. *ssh* would refuse
	those, so it gets copies of the public files that _/etc/ssh/ssh_config_
	includes.

*Limits*
	None, until you ask for one.

# FOLDERS THAT ARE NEVER THE DEFAULT WORKSPACE

A run has no workspace if you start it in _/_, a system folder, a home folder, a
folder above a home, or a shared folder. To use such a folder all the same, name
it with *--workspace*.

A shared folder is one where other programs keep their sockets and files. These
always count as shared:

- any folder with the sticky bit, such as _/tmp_;
- the folder of tmux's sockets;
- your runtime folder, such as _/run/user/1000_.

These count as shared unless they are the top of a git checkout:

- a folder that all users may write;
- a folder in _/run_;
- *$TMPDIR*;
- the folder of ssh-agent's socket.

# GRANTS AND MASKS

Where two grants overlap, the one with the more specific path wins. For example,
*--read .github* makes that part of a writable workspace read-only.

A mask (*--hide*) wins over every grant. A hidden file or folder appears empty.
A mask covers a path and not the file behind it, so another hard link to the
same file stays readable.

Grants and masks follow symlinks. However, a grant may not follow a symlink in
the workspace that leads out of the workspace, into git's data, or to a
credential.

The command cannot rename or remove a folder that contains a mask, a read-only
grant or a _.git_. The exception is *--nested*, where the command can do so from
a namespace of its own. The receipt then lists *pinned_paths* as missing.

If *--tmpfs* or *--read-at* names a missing path in a writable folder, an empty
mount point stays there after the run.

*cordon-guards*(7) says what happens when you replace a masked or read-only path
during a run. *cordon-copies*(7) says how grants and masks work in a copy.

## Patterns

*--hide* also takes a pattern in the syntax of *gitignore*(5). Patterns are
matched once, when the run starts.

- A pattern with no slash, or one that starts with \*\*/, matches anywhere in
  the workspace.
- A pattern that starts with a slash is tried both from the root of the file
  system and from the top of the workspace.
- Any other pattern is read like a path, as in config/\*.key or ~/keys/\*.pem.
- \*\* does not follow symlinks and does not enter _.git_.
- If Cordon cannot list a folder that it has to search, it hides the whole
  folder.
- A pattern that starts with ! is refused, because nothing can undo a mask.
- A value whose only special characters are brackets is taken as a plain path if
  that path exists, as in _pages/[id].js_.

## .env files

Cordon masks untracked files named _.env_, _.env.\*_ and _.envrc_, and an
editor's backups of them. It looks at the top of the workspace and in the
current folder.

If the run fails, Cordon names each masked file that the command line mentions,
or a script, _Makefile_ or _package.json_ that it leads to. A mention of dotenv
counts for _.env_. With *--explain*, it names those that the command opened.

If you make _.env_, _.env.local_ or _.envrc_ during a run, it is masked only if
the command cannot write to its folder. Otherwise Cordon cannot tell your new
file from one that the command made.

*--read .env* shows such a file. To mask those in other folders too, add the
option --hide '\*\*/.env'.

A folder with one of these names is not masked. If the name is a symlink to an
untracked file, that file is masked. *cordon-settings*(7) has the rules for
tracked _.env_ files.

## Sockets and FIFOs of the host

The command cannot connect to a host's socket in the workspace or in a grant,
unless *--socket* names it. Enforcing this in full needs Landlock ABI 9, and a
run without *--nested*. If either condition is not met, Cordon masks each socket
that has a server when the run starts. A socket that appears later is not
masked, so the receipt lists *host_sockets_in_grants* as missing.

The command cannot write to a FIFO in a read-only grant or a read-only
workspace. Landlock enforces this, except in three cases: beneath a writable
folder such as the home or _/tmp_, under *--nested*, and before Linux 5.19. In
those cases Cordon masks each FIFO that exists when the run starts. A FIFO that
appears later is not masked, so the receipt lists *host_fifos_in_grants* as
missing.

When Cordon searches a grant outside the workspace for sockets and FIFOs to
mask, it looks at the 20,000 entries nearest the top. It does not search a grant
of _/_.

# SYSTEM CALLS

The allow-list is _policies/syscalls.json_. *--allow-syscall* and
*--deny-syscall* take the name of a call or of a group. If a call is both
allowed and denied, it is denied. These are refused by default:

io_uring and keyrings
	Fail with *ENOSYS*. Allow them with *@io_uring* and *@keyring*.

bpf, perf and userfaultfd
	Fail with *EPERM*. Allow them with *@bpf*, *@perf* and *@userfaultfd*.

*clone3*, and calls that Cordon does not know
	Fail with *ENOSYS*. Allow them with *--nested*, or by the name of the call.

Sockets other than Unix, IP and *NETLINK_ROUTE*
	Fail with *EAFNOSUPPORT* or *EPROTONOSUPPORT*. Allow them with
	*@any_socket*.

Making a user namespace, and mounting
	Fail with *EPERM*. Allow them with *--nested*.

Most *ioctl* requests
	Fail with *ENOTTY*. The requests for terminals and sockets work, and so do
	those for a file's flags, extents and clones. *--device* or *@device_ioctl*
	allows all other requests except those of file systems. *@any_ioctl* allows
	file systems' requests too, which lets the command take a btrfs snapshot and
	read masked files in it.

*TIOCSTI* and *TIOCLINUX*
	Fail with *EPERM*. No option allows them.

i386 and 32-bit Arm calls
	Raise *SIGSYS*. *@32bit* allows them, under the same rules as 64-bit calls.

x32 calls
	Raise *SIGSYS*. No option allows them.

# WHEN ROOT STARTS A RUN

Root needs *CAP_SYS_ADMIN* to start a run. The command is uid 0 inside, but has
none of root's privileges. It cannot read system files that only root may read,
write to _/proc/sys_, or change a device node. Under *--nested* the uid inside
is 1000, because uid 0 could not start a sandbox of its own.

Within a granted path, the command has the access rights of that path's owner.
Under *sudo*, the home of the user who ran *sudo* is treated as a home folder
too.

The command cannot make a setuid or setgid file: setting either bit fails with
*EPERM*. It can make a setgid folder, except under *--nested* or in a container.

A command that sees itself as uid 0 cannot give a file away. But *chown* reports
success, so that *tar* and *cp -a* work. The file keeps its owner.

A system call filter cannot see the file mode that is passed to *openat2*. So a
process of Cordon's, with the command's rights, opens the file for it. The call
fails with *ENOSYS* for anything but files, folders and devices such as
_/dev/null_, in a process that has used Landlock on itself, and on other
backends. That process needs the seccomp listener, of which there is only one.
Where the host has taken it, *openat2* and setgid folders fail. A command that
needs it, as the *landlock* backend does, has to run under *--nested*.

The command can make a setuid or setgid file that exists until the run ends
under *--nested*, and when the policy allows *@setgid*, *openat2* or io_uring.
In a container, a workspace that has the setgid bit allows *@setgid*. The
receipt then lists *setuid_files* as missing, and Cordon clears the bits when
the run ends.

If a file in the workspace or in a writable grant is already setuid or setgid,
or has capabilities, it is read-only inside. Otherwise the command could rewrite
it through *mmap*, which leaves those privileges in place. Cordon looks for such
files at each start. In a large tree it remembers which folders held no
executable file, and skips each of them until an entry in it is added, removed
or renamed.

# STANDARD STREAMS

The command gets no more access through its streams than you gave it, even by
opening _/proc/self/fd_:

- A file on stdin is opened again on a read-only mount.
- Output to a file goes through a pipe.
- If a stream is a pipe, Cordon puts a pipe of its own in between, so that the
  command cannot open the other end of yours.
- A socket is passed as it is.

Cordon takes from a pipe on stdin only as much as the command reads. If another
process reads the same bytes first, the run ends as *backend_failed*. So when
several workers share one pipe, give each *--keep-fd 0*. *--keep-fd* _n_ passes
descriptor _n_ unchanged.

# UNDER MAKE

If *make* starts *cordon run*, a *make* inside shares its job slots. The command
gets the pipe or the FIFO that holds them, and *MAKEFLAGS* with the one-letter
options but no variables. It can take or add slots, as any recipe can.

Nothing is passed under a ceiling, or if you set *MAKEFLAGS* with *--env*.

# THE TERMINAL

If you start a run on a terminal, the command gets a private one. Ctrl-C,
Ctrl-Z, *fg* and resizing work as usual. In a pipeline or in the background,
Cordon passes on what you type only once the command reads from its terminal.

Cordon filters the escape sequences that the command sends to a terminal. It
lets through text, colours, cursor movement, screen modes, the window title, and
web and file links. It also lets through queries to the terminal, if the answer
cannot contain text that the command chose. It drops the rest, including the
sequences for the clipboard, file transfer, pictures, notifications, and passing
data to an outer terminal. Output to a pipe or a file is not filtered.

# SIGNALS

Cordon passes SIGTERM, SIGINT, SIGHUP and SIGQUIT to the command's process
group. If the command has not ended 5 seconds later, it is killed, unless the
signal came from the keyboard. SIGUSR1 and SIGUSR2 are passed to the command
alone.

If Cordon itself is killed, so is every process in the sandbox. The next run
removes the cgroup that is left behind.

# SEE ALSO

*cordon-run*(1), *cordon-receipt*(5), *cordon-guards*(7), *cordon-limits*(7),
*cordon-network*(7), *cordon-settings*(7)
