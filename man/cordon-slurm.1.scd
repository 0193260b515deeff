cordon-slurm(1)

# NAME

cordon-slurm - verify many workspaces as a Slurm job array

# SYNOPSIS

*cordon-slurm* _LIST_ _FOLDER_ [_OPTION_...]

# DESCRIPTION

Runs *cordon verify* with the given options on each workspace that the file
_LIST_ names, one per line. It waits for them all, and prints each verdict,
reason and workspace. SIGINT, SIGTERM or SIGHUP cancels the job.

_FOLDER_ must not exist yet, and the nodes must be able to reach it. The report
and the log of the Nth workspace are written there as _N.json_ and _N.log_.
_summary.json_ there has a list *results*, in which each entry has *workspace*,
*verdict*, *reason*, *detail* and *report*. A task that left no report is
*not_run*, with the reason *no_report*.

# EXIT STATUS

2 if any workspace was not run, else 1 if any failed, else 0.

# SEE ALSO

*cordon-verify*(1), *sbatch*(1)
