cordon-conformance(1)

# NAME

cordon-conformance - prove that a backend does what it declares

# SYNOPSIS

*cordon conformance* [_OPTIONS_] [_PREFIX_...]

# DESCRIPTION

Runs a small test program in one sandbox after another. Each case tries one
action, and compares the result with the protections that the backend declares.
It touches only files, sockets and processes that it has made. With a _PREFIX_,
it runs only the cases whose ids start with that prefix.

A case with "guardian" in its id writes the policy to a file, and has a separate
Cordon process start the run from that file alone.

# OPTIONS

*--backend* _NAME_, *--image* _REFERENCE_, *--engine-socket* _PATH_, *--cgroup-parent* _PATH_
	As for *cordon-run*(1).

*--exec*
	Run each case in a sandbox from *cordon-start*(1), through *cordon-exec*(1).
	This adds the cases for entering a sandbox, whose ids start with "enter".

*--json*
	Print an object with *version*, *backend* and *cases*. Each case has *id*,
	*verdict* and *detail*. A case whose action must be refused also has
	*sibling*, the id of the case in which the same action is allowed.

# VERDICTS

*conforms*
	The action was allowed or refused, as it should be.

*not_measured*
	The action succeeded, and the backend declares that it lacks this protection
	or refuses the option.

*not_applicable*
	The action cannot be tried on this host or with this backend.

*escaped*
	A forbidden action succeeded.

*overrefused*
	An allowed action failed, or a run was refused although *cordon
	policy --plan* accepts its policy.

*contradiction*
	The backend's declaration and its behaviour disagree.

*probe_broken*
	The test program gave no answer, or the action fails even with no sandbox.

# ENVIRONMENT

*TMPDIR*
	The folder for the cases' files. It decides which file system is tested. The
	default is /var/tmp.

# EXIT STATUS

1 if any case has one of the last four verdicts, else 0. 125 for bad usage, or
if the backend can run nothing here.

# SEE ALSO

*cordon*(1), *cordon-doctor*(1), *cordon-receipt*(5)
