"""Host conditions that only root can set up, kept to a namespace of the test's own."""

import subprocess


def in_mount_namespace(box, prepare, script):
    """Sets a scene with mounts that only this test sees, then runs `script` as the box's user."""
    user = "" if box.is_root else f"setpriv --reuid {box.uid} --regid {box.uid} --clear-groups"
    argv = ["unshare", "--mount", "bash", "-euc", f'{prepare}\n{user} bash -euc "$0"', script]
    env = {**box.env, "CORDON": box.program}
    return subprocess.run(argv, cwd=box.workspace, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)
