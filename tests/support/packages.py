"""Cordon's packages, made from the build under test, and Debian trees to try them in."""

import fcntl
import os
import subprocess
import zlib
from pathlib import Path

from harness import BUILD, TOP

CACHE = Path("/var/tmp/cordon-dev")


def call(*argv, **options):
    """The output of a program that has to succeed."""
    done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=2400, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def debian_root(suite, *packages):
    folder = CACHE / f"{suite}-{zlib.crc32(' '.join(packages).encode()):08x}"
    CACHE.mkdir(exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        call(TOP / "packaging/debian-root", folder, "amd64", suite, *packages)
    return folder


def debian_13():
    return debian_root("trixie", "apparmor", "dash", "coreutils")


def make_packages(folder, **variables):
    """Returns the .deb and the tarball."""
    call(TOP / "packaging/make-packages", BUILD, folder, env={**os.environ, **variables})
    return next(folder.glob("*.deb")), next(folder.glob("*.tar.gz"))


def unpack(tarball, prefix):
    prefix.mkdir(parents=True, exist_ok=True)
    call("tar", "-xf", tarball, "-C", prefix, "--strip-components=1")
    return prefix


def in_private_mounts(box, as_root, as_user, namespaces=()):
    """Runs a script as root in a mount namespace of its own, and then one as the box's user."""
    become = f"setpriv --reuid {box.uid} --regid {box.uid} --clear-groups"
    join = "".join(f"echo $$ > {folder}/tasks\n" for folder in box.cgroups)
    overlay = f"""overlay() {{
        layer={box.top}/layers$1 && mkdir -p $layer/upper $layer/work
        mount -t overlay -o lowerdir=$1${{2:+:$2}},upperdir=$layer/upper,workdir=$layer/work layer $1
    }}"""
    script = f'{join}{overlay}\n{as_root}\n{become} bash -euc "$1"'
    argv = ["unshare", "--mount", *namespaces, "bash", "-euc", script, "-", as_user]
    return call(*argv, cwd=box.workspace, env=box.env, stdin=subprocess.DEVNULL)
