cordon-verify(1)

# NAME

cordon-verify - run a project's checks in a sandbox and give a verdict

# SYNOPSIS

*cordon verify* [_options_] [*--* _command_ [_argument_...]]

# DESCRIPTION

Runs a project's checks in order, and stops at the first that does not pass.
They run on a copy of the workspace that leaves out what git ignores. Progress
and a summary go to stderr.

The checks are _command_ if you give one. Otherwise they are those of
_cordon.json_ (see *cordon-checks*(5)), or else those that Cordon detects.
*cordon-verify*(7) has the exact rules.

By default each stage has 2 GiB of memory, no swap, 2 CPUs, 256 processes and 10
minutes. All stages together have 30 minutes.

The verdict rests only on the exit status of the checks. The code under test
runs inside the test runner, so hostile code can make the runner exit with 0.

# OPTIONS

The policy options of *cordon-run*(1) apply. *--memory*, *--cpus* and *--pids*
change the limits, and *--timeout* the time for all stages. With *--state*, the
stages get a copy of that home, which is thrown away afterwards.

*--base* _rev_
	Take the checks from this revision. If the change alters any tests, test
	settings or build files, run the suite again with those restored from _rev_.
	Tests inside source files, as in Rust, are not restored.

*--accept-tests* _glob_
	With *--base*, do not restore these files. Use it once you have reviewed
	them.

*--rev* _rev_
	Verify this commit, not the working tree.

*--profile* _name_
	Use a profile of _cordon.json_.

*--stage-timeout* _time_
	The time limit for each stage.

*--setup-allow* _host_[:_port_]
	Let the *setup* stages, and no others, connect to this host. It may be
	*localhost* or a private address, with a port.

*--setup-allow-private* _host_:_port_
	Like *--setup-allow*, for a name that may resolve to a private address.

*--setup-policy* _name_|_file_
	Like *--setup-allow*, for the hosts of a policy such as *npm*, *pypi* or
	*registries*.

*--json*
	Print the report on stdout.

*--report* _file_, *--junit* _file_
	Write the report as JSON or as JUnit XML. The stages cannot see the file.

*--artifacts* _dir_
	Copy the artifacts into this new or empty folder. They are the files that
	*artifacts* names in _cordon.json_, and those in *CORDON_OUTPUT_DIR*. Only
	regular files are copied, up to 200 files and 50 MiB.

*--keep-output*
	With *--secret*, keep the stages' output, redacted.

# ENVIRONMENT

Cordon sets these variables for the stages.

*CORDON_OUTPUT_DIR*
	A folder. Each file that a stage puts there is an artifact.

*CORDON_CHANGED_FILES*, *CORDON_CHANGED_TEST_FILES*
	With *--base*, the paths that the change added or altered, one on each line.
	The second variable has only those that are tests. Each has a counterpart
	whose name ends in *\_LIST*, which names a file that holds the same paths,
	separated by NUL.

	A stage counts as *skipped* if its command mentions at least one of these
	variables, every one that it mentions is empty, and the command exits with 0
	and prints nothing.

# REPORT

*version*, *verdict*, *reason*, *detail*, *resource*
	*verdict* and *reason* are listed under EXIT STATUS, and *detail* is a
	message for people. If the reason is *resource_exhausted*, *resource* is
	*memory*, *pids*, *disk*, *cpu_time* or *output*.

*stages*
	Each has *name*, *run*, *setup*, *tree* (*visible* or *pristine*), *status*
	(*pass*, *fail*, *skipped* or *not_run*), *outcome* and *usage* as in
	*cordon-receipt*(5), *stdout*, *stderr* and *dropped_bytes*. The tree is
	*pristine* when the base's tests have been restored. If the output is long,
	the start and the end of each stream are kept, up to 64 KiB in all.

*checks_source*
	Where the checks came from: *operator* (the command line), *base*,
	*workspace* or *detected*.

*detected*
	The kinds of project that were found.

*commits*
	Has *head*, *rev* and *base*: the commits that HEAD, *--rev* and *--base*
	refer to.

*restored_tests*, *accepted_tests*
	The tests and settings that differ from the base's: those that were
	restored, and those that *--accept-tests* named.

*backend*, *enforced*, *network*
	As in a receipt. The first two describe the last stage that ran. *network*
	covers all stages.

*artifacts*
	*files* lists each artifact's *path*, *bytes* and *digest*. *omitted* counts
	those that were not copied, and *truncated* is true if there were any.

*output_withheld*
	Whether the stages' output was left out because the run had a secret.

*oracle_assurance*
	What Cordon had to trust to reach the verdict: the exit status of the
	checks, and the folders of installed dependencies, which it used as it found
	them.

*identity*
	*algorithm*, *digest* and *dimensions*. Equal inputs give equal digests. See
	IDENTITY in *cordon-verify*(7).

# EXIT STATUS

The status is 0 for the verdict *pass*, whose reason is null.

It is 1 for *fail*, with one of these reasons:

*stage_failed*
	A stage ran to its end and failed.

*masked_failure*
	The change passes with its own tests and build files, but not with the
	base's.

It is 2 for *not_run*, with one of these reasons:

*resource_exhausted*
	A stage reached a limit, or failed after it reached the process limit or
	filled the disk.

*timed_out*, *cancelled*
	A time limit was reached, or Cordon got a signal.

*backend_unavailable*, *backend_failed*
	No sandbox could be built on this host, or the sandbox broke.

*config_error*
	The options or _cordon.json_ are invalid.

*nothing_to_run*
	Cordon found no checks, or no test runner found any tests.

*nothing_changed*
	Every stage was skipped, because its list of changed files was empty.

*dependencies_missing*
	Something that the project needs is not installed, or setup failed.

*missing_credential*
	The variable that *--secret* names is unset or empty.

*environment_unattestable*
	Cordon cannot vouch for what it tested, for example because a file changed
	during the run.

*services_unavailable*
	A service did not come up, or did not stay up.

*cleanup_failed*
	Cordon could not clean up after the checks.

*egress_log_incomplete*
	The log of network connections may lack entries.

# SEE ALSO

*cordon-verify*(7), *cordon-checks*(5), *cordon-run*(1), *cordon-fingerprint*(1)
