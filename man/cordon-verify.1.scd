cordon-verify(1)

# NAME

cordon-verify - run a project's checks in a sandbox and give a verdict

# SYNOPSIS

*cordon verify* [_options_] [*--* _command_ [_argument_...]]

# DESCRIPTION

Runs a project's checks in order, and stops at the first that does not pass,
unless that one is advisory. They run on a copy of the workspace that leaves out
what git ignores. Progress and a summary go to stderr.

The checks are _command_ if you give one. Otherwise they are those of
_cordon.json_ (see *cordon-checks*(5)), or else those that Cordon detects.
*cordon-detection*(7) and *cordon-verify*(7) have the exact rules.

By default each stage has 2 GiB of memory, no swap, 2 CPUs, 256 processes and 10
minutes. All stages together have 30 minutes.

The verdict rests on the exit status of the checks, and on what their test
runners report of each test. The code under test runs inside the runner, so
hostile code can forge both. See *cordon-results*(7).

# OPTIONS

The policy options of *cordon-run*(1) apply. *--memory*, *--cpus* and *--pids*
change the limits, and *--timeout* the time for all stages. With *--state*, the
stages get a copy of that home, which is thrown away afterwards.

*--base* _rev_
	Take the checks from this revision. If the change alters any tests, test
	settings or build files, run the suite again with those restored from _rev_.
	Each test's result is also compared with its result on _rev_ itself.

*--accept-tests* _glob_
	With *--base*, do not restore these files, and let the tests in them be
	missing or skipped. It also takes the name of a test. Use it once you have
	reviewed the change to them.

*--rev* _rev_
	Verify this commit, not the working tree.

*--profile* _name_
	Use a profile of _cordon.json_.

*--skip* _stage_
	Leave out the stage of this name. It may be given more than once.

*--retries* _n_
	Run a stage that fails again, up to _n_ times (at most 100), on the files as
	it left them. If it then passes, the reason is *flaky*, unless a later stage
	fails. Setup and advisory stages are not run again.

*--no-cache*
	Neither use nor keep the results of setup, builds and the base's results.
	See *cordon-cache*(1).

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
	In JUnit XML, each stage and each test that is known by name is a test case.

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

	*tests* has the counts *passed*, *failed* and *skipped*, and the names of
	the *failures*. It is null where no runner's results could be read.
	*failure_details* has the *name*, *file* and *message* of each failure.

	*advisory* is true if the stage does not decide the verdict. *cached* is
	true if it did not run, because the cache had what it makes. *attempts*
	counts its runs, of which the other keys describe the first. *flaky_tests*
	names the tests that failed in one run and passed in another.

*comparison*
	With *--base*, the names of the tests that are *newly_failing*,
	*already_failing*, *fixed*, *missing* and *newly_skipped*. It is null if no
	results were compared.

*cache*
	Whether *setup*, the *build* and the *base_results* came from the cache.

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
	What Cordon had to trust to reach the verdict. *note* says it in words.
	*checked* and *not_checked* divide these between them: *exit_status*,
	*test_reports* (a known runner's), *base_tests*, *comparison*,
	*forged_reports* and *dependency_folders*. The last two are never checked.
	*exit_status_only* names the stages that were judged by nothing else.
	*dependency_folders* lists the installed dependencies that were used as they
	were found.

*identity*
	*algorithm*, *digest* and *dimensions*. Equal inputs give equal digests. See
	IDENTITY in *cordon-verify*(7).

# EXIT STATUS

The status is 0 for the verdict *pass*, whose reason is null.

It is 1 for *fail*, with one of these reasons:

*stage_failed*
	A stage ran to its end and failed, or its runner reported a failed test.

*masked_failure*
	The change passes with its own tests and build files, but not with the
	base's. Or tests that run on the base are now missing or skipped.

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
	Cordon found no checks, or the checks that it detected ran no test.

*suite_incomplete*
	A known test runner exited with 0 without finishing its report.

*flaky*
	With *--retries*, a stage both failed and passed on the same tree.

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

*cordon-verify*(7), *cordon-results*(7), *cordon-checks*(5), *cordon-cache*(1),
*cordon-run*(1), *cordon-fingerprint*(1)
