cordon-policy(1)

# NAME

cordon-policy - print the resolved policy, or the steps that enforce it

# SYNOPSIS

*cordon policy* [_options_] [--plan] [--show-password]

# DESCRIPTION

Takes the policy options of *cordon-run*(1), and prints the result as JSON: with
*extends* followed, the workspace found and every path absolute. The output is
itself a policy. Nothing is run.

*--plan*
	Print the steps that the backend would take, one a line. They are for
	people, and may change between releases.

*--show-password*
	Print the password of *network.proxy* too. Without this, stars take its
	place, and a run refuses the printed policy until you write it in.

# EXIT STATUS

0, or 125 for a policy that would be refused.

# SEE ALSO

*cordon-policy*(5), *cordon-run*(1)
