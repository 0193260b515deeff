cordon-policy(1)

# NAME

cordon-policy - print the resolved policy, or the steps that enforce it

# SYNOPSIS

*cordon policy* [_options_] [--plan] [--show-password]

# DESCRIPTION

Takes the policy options of *cordon-run*(1), and prints the resolved policy as
JSON. Resolved means that *extends* has been followed, the workspace has been
found, and every path is absolute. The output is itself a valid policy. Nothing
is run.

# OPTIONS

*--plan*
	Print the steps that the backend would take, one on each line. They are
	meant for people to read, and may change between releases.

*--show-password*
	Print the password of *network.proxy* too. Without this, stars take its
	place, and a run refuses the printed policy until you put the password back.

# EXIT STATUS

0, or 125 for a policy that would be refused.

# SEE ALSO

*cordon-policy*(5), *cordon-run*(1)
