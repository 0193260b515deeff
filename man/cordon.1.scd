cordon(1)

# NAME

cordon - run commands in a sandbox, and say how they ended

# SYNOPSIS

*cordon* _command_ [_options_]

*cordon* --help | --version

# DESCRIPTION

Cordon runs a command with only what a policy grants it. What the policy says is
enforced, or nothing runs: a refusal has exit status 125, and names the cause
and the fix. Cordon's own messages go to stderr and start with "cordon: ".

# COMMANDS

*cordon-run*(1)
	Run one command in a sandbox.

*cordon-verify*(1)
	Run a project's checks and give a verdict.

*cordon-batch*(1)
	Run many commands, each in a fresh sandbox that is already warm.

*cordon-diff*(1), *cordon-apply*(1)
	Show or apply the changes that *--changes* kept.

*cordon-policy*(1)
	Print the resolved policy, or the steps that enforce it.

*cordon-doctor*(1)
	Say what this host can enforce, and how to fix the rest.

*cordon-conformance*(1)
	Prove by experiment that a backend does what it declares.

*cordon-fingerprint*(1)
	Print the digest of a tree.

*cordon-image*(1)
	Import, list and remove images.

*cordon-state*(1)
	List and remove the homes that *--state* keeps.

# FILES

_~/.config/cordon/policies/_
	Named policies. *XDG_CONFIG_HOME* moves it.

_~/.local/state/cordon/homes/_
	The homes of *--state*. *XDG_STATE_HOME* moves it.

_/var/tmp/cordon-UID/_
	What runs keep on disk while they last.

_/etc/cordon/ceiling.json_
	The most that anyone may ask for.

# SEE ALSO

*cordon-policy*(5), *cordon-receipt*(5), *cordon-bwrap*(1)
