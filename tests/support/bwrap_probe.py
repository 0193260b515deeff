"""Runs inside a sandbox, and prints all that bubblewrap's options can change about it."""

import os
import stat
import sys


def text(path):
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError as error:
        return error.strerror


def mounts():
    for line in text("/proc/self/mountinfo").splitlines():
        own, system = (part.split() for part in line.split(" - "))
        if own[4].startswith(("/var/tmp/", "/tmp/", "/run/")):
            continue  # other tests' come and go
        options = [o for o in system[2].split(",") if "dir=" not in o]
        if system[0] == "tmpfs":  # tree() has the modes that are in sight
            options = [o for o in options if not o.startswith("mode=")]
        root = "" if system[0] == "tmpfs" else own[3]
        yield own[4], root, own[5], [tag.split(":")[0] for tag in own[6:]], system[:2], options


def tree(path, depth):
    try:
        status = os.lstat(path)
        mode = status.st_mode
        detail = os.readlink(path) if stat.S_ISLNK(mode) else text(path)[:99] if stat.S_ISREG(mode) else status.st_rdev
        yield path, oct(mode), status.st_uid, status.st_gid, detail, os.access(path, os.W_OK)
        for name in sorted(os.listdir(path)) if stat.S_ISDIR(mode) and depth else []:
            yield from tree(f"{path}/{name}", depth - 1)
    except OSError as error:
        yield path, error.strerror


def is_open(number):
    try:
        return bool(os.fstat(number))
    except OSError:
        return False


descriptors = [number for number in range(64) if is_open(number)]
STATUS = ("Umask", "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp", "SigBlk", "SigIgn")
shared = {name: os.readlink(f"/proc/self/ns/{name}") in sys.argv[2:] for name in sorted(os.listdir("/proc/self/ns"))}
facts = {
    "descriptors": descriptors,
    "status": [line for line in text("/proc/self/status").splitlines() if line.startswith(STATUS)],
    "maps": [text(f"/proc/self/{name}").split() for name in ("uid_map", "gid_map", "setgroups")],
    "environment": text("/proc/self/environ").split("\0"),
    "argv0": text("/proc/self/cmdline").split("\0")[0],
    "folder": os.getcwd(),
    "host": os.uname().nodename,
    "namespaces": shared,
    "processes": None if shared["pid"] else (os.getpid(), os.getppid(), os.getsid(0)),
    "leads": os.getsid(0) == os.getpid(),
    "loopback": None if shared["net"] else "127.0.0.1" in text("/proc/self/net/fib_trie"),
    "cgroup": text("/proc/self/cgroup").split(),
    "user namespaces": text("/proc/sys/user/max_user_namespaces"),
    "root": oct(os.stat("/").st_mode),
}
for name, value in facts.items():
    print(name, value)
for entry in [*sorted(mounts()), *tree("/t", 6), *tree("/dev", 1)]:
    print(*entry)
sys.stdout.flush()
if sys.argv[1] == "kill":
    os.kill(os.getpid(), 9)
sys.exit(int(sys.argv[1]))
