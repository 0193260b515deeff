cordon(1)

# NAME

cordon - run commands in a sandbox, and say how they ended

# SYNOPSIS

*cordon* _command_ [_options_]

*cordon* --help | --version

# DESCRIPTION

Cordon runs a command with only what a policy grants it. If Cordon cannot
enforce all of the policy, it runs nothing. It then exits with 125, and prints
the cause and the fix. Cordon's own messages go to stderr and start with
"cordon: ".

The man pages are the reference. The guide is installed in
_share/doc/cordon/docs_, under _/usr_ or _/usr/local_. Start with _tutorial.md_
there. _glossary.md_ defines the terms that these pages use, such as workspace,
grant, mask and receipt.

# COMMANDS

*cordon-run*(1)
	Run one command in a sandbox.

*cordon-start*(1), *cordon-exec*(1), *cordon-cp*(1), *cordon-ps*(1), *cordon-stop*(1)
	Keep a sandbox running, and run one command after another in it.

*cordon-snapshot*(1)
	Keep the root of such a sandbox as an image.

*cordon-verify*(1)
	Run a project's checks and give a verdict.

*cordon-batch*(1)
	Run many commands, each in a fresh sandbox that is built ahead of time.

*cordon-diff*(1), *cordon-apply*(1)
	Show or apply the changes that *--changes* kept.

*cordon-policy*(1)
	Print the resolved policy, or the steps that enforce it.

*cordon-doctor*(1)
	Say what this host can enforce, and how to fix the rest.

*cordon-conformance*(1)
	Prove by experiment that a backend does what it declares.

*cordon-fingerprint*(1)
	Print a digest of a folder and everything in it.

*cordon-image*(1)
	Pull, import, export, list and remove images.

*cordon-cache*(1)
	List and empty the cache of *cordon verify*.

*cordon-state*(1)
	List and remove the homes that *--state* keeps.

# TOPICS

*cordon-sandbox*(7)
	What a command can see and do: grants, masks, system calls, streams and
	signals.

*cordon-limits*(7)
	Memory, CPU, process, disk and time limits.

*cordon-network*(7), *cordon-secrets*(7)
	Allowed hosts and proxies, and the redaction of secrets.

*cordon-settings*(7)
	The settings of git and the package tools.

*cordon-guards*(7), *cordon-commits*(7)
	Editing files and using git during a run, and commits made inside.

*cordon-copies*(7), *cordon-verify*(7)
	Copies of the workspace, and the rules of *cordon verify*.

# FILES

_~/.config/cordon/policies/_
	Named policies. *XDG_CONFIG_HOME*, if set, replaces _~/.config_.

_~/.cache/cordon/verify/_
	The cache of *cordon verify*. *XDG_CACHE_HOME*, if set, replaces _~/.cache_.

_~/.local/state/cordon/homes/_
	The homes of *--state*. *XDG_STATE_HOME*, if set, replaces _~/.local/state_.

_/var/tmp/cordon-UID/_
	Cordon's working files, such as copies of workspaces.

_/etc/cordon/ceiling.json_
	The system's ceiling: the most that any run may ask for.

# SEE ALSO

*cordon-policy*(5), *cordon-ceiling*(5), *cordon-receipt*(5), *cordon-bwrap*(1),
*libcordon*(3)
