cordon-state(1)

# NAME

cordon-state - list and remove the homes that --state keeps

# SYNOPSIS

*cordon state list*

*cordon state remove* _name_

# DESCRIPTION

*cordon run --state* _name_ keeps the command's home in
_~/.local/state/cordon/homes/name_. *list* prints the names, one on each line.
*remove* deletes the named home with all that it holds, and follows no symlink
in it.

# EXIT STATUS

0, or 125 if there is no such home or it cannot be removed.

# SEE ALSO

*cordon-run*(1)
