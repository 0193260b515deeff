cordon-conformance(1)

# NAME

cordon-conformance - prove that a backend does what it declares

# SYNOPSIS

*cordon conformance* [_OPTIONS_] [_PREFIX_...]

# DESCRIPTION

Runs a small probe in one sandbox after another, and compares what it could do
with what the backend declares. It touches only files, sockets and processes
that it has made. With a _PREFIX_, it runs only the cases whose ids start so.

# OPTIONS

*--backend* _NAME_, *--image* _REFERENCE_, *--engine-socket* _PATH_, *--cgroup-parent* _PATH_
	As for *cordon-run*(1).

*--json*
	Print an object with *version*, *backend* and *cases*. Each case has *id*,
	*verdict*, *detail* and, if it is a refusal, the id of its admitted *sibling*.

# VERDICTS

*conforms*
	It went as the contract says.

*not_measured*
	The protection is not to be had here, and the act was seen to succeed.

*not_applicable*
	The act cannot be tried on this host or with this backend.

*escaped*
	A forbidden act succeeded.

*overrefused*
	An allowed act failed.

*contradiction*
	The backend's declaration and its behaviour disagree.

*probe_broken*
	The probe could not tell.

# ENVIRONMENT

*TMPDIR*
	Where the cases' files go, and so which file system is tested. The default
	is /var/tmp.

# EXIT STATUS

1 if any case has one of the last four verdicts, else 0. 125 for bad usage, or
if the backend can run nothing here.

# SEE ALSO

*cordon*(1), *cordon-doctor*(1), *cordon-receipt*(5)
