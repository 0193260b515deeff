cordon-stop(1)

# NAME

cordon-stop - end a running sandbox

# SYNOPSIS

*cordon stop* _NAME_...

# DESCRIPTION

Sends SIGTERM to every process in the sandbox, and kills what is left five
seconds later. A command that is still running ends as *cancelled*.

It returns once the sandbox's receipt and changes are written, its commits have
come back, and its name is free.

# EXIT STATUS

0, or 125 if there is no such sandbox or that work failed.

# SEE ALSO

*cordon-start*(1), *cordon-ps*(1)
