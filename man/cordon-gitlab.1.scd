cordon-gitlab(1)

# NAME

cordon-gitlab - a GitLab Runner custom executor that sandboxes every job

# SYNOPSIS

*cordon-gitlab* config _FOLDER_ [*--backend* _NAME_]

*cordon-gitlab* prepare|cleanup _FOLDER_

*cordon-gitlab* run _FOLDER_ [_OPTION_...] _SCRIPT_ _STAGE_

# DESCRIPTION

GitLab Runner calls *cordon-gitlab run* for each stage of a job, and appends the
arguments _SCRIPT_ and _STAGE_. Jobs and caches live in _FOLDER_. The options
are those of *cordon-run*(1). The first stage starts the job's sandbox, and
*cleanup* stops it. If the options have a *--backend*, give it to *config* too.

*cordon-gitlab* runs nothing without a ceiling: _/etc/cordon/ceiling.json_, or
*--ceiling*. Within the ceiling, a job may ask for hosts, limits and system
calls by putting a policy in the variable *CORDON_POLICY*.

A job's *image:* has to be in the store of *cordon-image*(1), and within the
ceiling. It is writable if the ceiling allows *writable_root*. A job with
*services:* fails.

# EXIT STATUS

*$BUILD_FAILURE_EXIT_CODE* if the script failed, reached a limit or asked for
too much. *$SYSTEM_FAILURE_EXIT_CODE* if the runner is at fault.

# SEE ALSO

*cordon*(1), and _docs/gitlab-runner.md_ for the set-up.
