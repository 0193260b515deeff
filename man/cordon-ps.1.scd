cordon-ps(1)

# NAME

cordon-ps - list your running sandboxes

# SYNOPSIS

*cordon ps* [*--json*]

# DESCRIPTION

Lists the sandboxes that you have started with *cordon-start*(1), a batch or the
library.

*--json*
	Print a list of objects. Each has *name*, *pid* (of its supervisor), *started*
	(in UTC), *workspace* and *image*. The last two may be null.

# SEE ALSO

*cordon-start*(1), *cordon-stop*(1)
