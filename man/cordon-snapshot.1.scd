cordon-snapshot(1)

# NAME

cordon-snapshot - keep a running sandbox's root as an image

# SYNOPSIS

*cordon snapshot* _NAME_ _IMAGE_

# DESCRIPTION

Keeps the root of a sandbox that was started with *--writable-root* as an image
named _IMAGE_, and prints its pinned reference. The image is the same as one from
*--save-image*: see *cordon-image*(1). It holds files, and no processes.

While the root is read, the sandbox's processes are paused and new commands wait.
So the image shows one instant. The sandbox then goes on. Time limits keep
counting meanwhile.

# EXIT STATUS

0, or 125 if no image was made.

# SEE ALSO

*cordon-start*(1), *cordon-image*(1)
