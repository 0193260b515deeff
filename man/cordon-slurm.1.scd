cordon-slurm(1)

# NAME

cordon-slurm - verify many workspaces as a Slurm job array

# SYNOPSIS

*cordon-slurm* _LIST_ _FOLDER_ [_OPTION_...]

# DESCRIPTION

Runs *cordon verify* with the options on each workspace in the file _LIST_,
which has one on each line. It waits, and prints each verdict, reason and
workspace. SIGINT, SIGTERM or SIGHUP cancels the job.

_FOLDER_ must not exist yet, and the nodes must be able to reach it. It gets
_N.json_ and _N.log_ for the Nth workspace, and _summary.json_, whose *results*
hold each *workspace*, *verdict*, *reason*, *detail* and *report*. A task that
left no report is *not_run*, with the reason *no_report*.

# EXIT STATUS

2 if any workspace was not run, else 1 if any failed, else 0.

# SEE ALSO

*cordon-verify*(1), *sbatch*(1)
