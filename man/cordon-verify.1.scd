cordon-verify(1)

# NAME

cordon-verify - run a project's checks in a sandbox and give a verdict

# SYNOPSIS

*cordon verify* [_options_] [*--* _command_ [_argument_...]]

# DESCRIPTION

Runs the checks in order on a copy of the workspace that lacks what git ignores,
and stops at the first that does not pass. They are _command_, else those of
_cordon.json_ (*cordon-checks*(5)), else those of the kind of project found.
Progress and a summary go to stderr.

Each stage has 2 GiB of memory, no swap, 2 CPUs, 256 processes and 10 minutes.
All together have 30 minutes. Only the suite's exit status is trusted: code
under test can lie from inside the suite's process.

# OPTIONS

The policy options of *cordon-run*(1) apply. *--memory*, *--cpus* and *--pids*
change the limits, and *--timeout* the time for all stages. *--state* gives a
throwaway copy of that home.

*--base* _rev_
	Take the checks from this revision. If tests, their settings or build files
	differ from its own, run the suite again with those restored. Tests inside
	source files, as in Rust, are not restored.

*--accept-tests* _glob_
	Do not restore these: you have reviewed them.

*--rev* _rev_
	Verify this commit, not the working tree.

*--profile* _name_
	Use a profile of _cordon.json_.

*--stage-timeout* _time_
	The time for each stage.

*--setup-allow* _host_[:_port_]
	A way out to this host, for *setup* only. It may be *localhost* or a private
	address, with a port.

*--setup-allow-private* _host_:_port_
	The same, for a name whose address may be private.

*--setup-policy* _name_|_file_
	The same, for the hosts of a policy such as *npm*, *pypi* or *registries*.

*--json*
	Print the report on stdout.

*--report* _file_, *--junit* _file_
	Write the report as JSON or as JUnit XML. The stages cannot see the file.

*--artifacts* _dir_
	Copy the artifacts into this new or empty folder: regular files only, at
	most 200 and 50 MiB.

*--keep-output*
	With *--secret*, keep the stages' output, redacted.

# ENVIRONMENT

The stages get these.

*CORDON_OUTPUT_DIR*
	A folder whose files are artifacts.

*CORDON_CHANGED_FILES*, *CORDON_CHANGED_TEST_FILES*
	With *--base*, the added and altered paths, one a line. With *\_LIST* at the
	end of the name, a file that holds them separated by NUL. A stage that exits
	0 in silence while all of these that it names are empty is *skipped*.

# REPORT

*version*, *verdict*, *reason*, *detail*, *resource*
	*resource* is set with *resource_exhausted*: *memory*, *pids*, *disk*,
	*cpu_time* or *output*.

*stages*
	Each has *name*, *run*, *setup*, *tree* (*visible* or *pristine*), *status*
	(*pass*, *fail*, *skipped* or *not_run*), *outcome* and *usage* as in
	*cordon-receipt*(5), *stdout*, *stderr* and *dropped_bytes*. Each stream
	keeps its head and tail within 64 KiB.

*checks_source*, *detected*
	*operator*, *base*, *workspace* or *detected*; the kinds of project found.

*commits*
	*head*, *rev* and *base*.

*restored_tests*, *accepted_tests*
	The tests and settings that differ from the base's.

*backend*, *enforced*, *network*
	As in a receipt: of the last stage that ran, and the connections of all.

*artifacts*
	*files* (*path*, *bytes*, *digest*), *omitted* and *truncated*.

*output_withheld*, *oracle_assurance*
	Whether a secret kept the output out; what the verdict rests on.

*identity*
	*algorithm*, *digest* and *dimensions*. Equal inputs give equal digests.

# EXIT STATUS

*0*, pass
	The reason is null.

*1*, fail
	*stage_failed* or *masked_failure*.

*2*, not_run
	*resource_exhausted*, *timed_out*, *cancelled*, *backend_unavailable*,
	*backend_failed*, *config_error*, *nothing_to_run*, *nothing_changed*,
	*dependencies_missing*, *missing_credential*, *environment_unattestable*,
	*services_unavailable*, *cleanup_failed* or *egress_log_incomplete*.

# SEE ALSO

*cordon-checks*(5), *cordon-run*(1), *cordon-fingerprint*(1)
