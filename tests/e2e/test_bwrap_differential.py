"""cordon-bwrap against the real bubblewrap: the same command line has to give the same sandbox."""

import os
import random
import re
import shlex
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import TOP, ended, require, wait_until

SYSTEM = "--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin"
ALLOW_ALL = struct.pack("HBBI", 0x06, 0, 0, 0x7FFF0000)
HOST_NAMESPACES = [os.readlink(path) for path in Path("/proc/self/ns").iterdir()]
SEEDS, LINES = 4, 20

# Each run starts from the same files and descriptors, and ends with a listing of the files.
SCRIPT = """
rm -rf w 2>/dev/null || { chmod -R u+rwX w; rm -rf w; }; cp -a seed w; cd w
(exec -a bwrap "$0" %s 10<f 11<f 12<f 13<f 14<d 15<f 16<../filter 17<../filter 18<../args \
    19<f 20<f 21>../info 22>../status)
echo "exit $?"; sed -E 's/[0-9]{3,}|(pid": )[0-9]+/\\1N/g' ../info ../status
find . -path ./work -prune -o -printf '%%p %%M %%s\\n' 2>/dev/null | sort
"""


class Pair:
    def __init__(self, box):
        require(shutil.which("bwrap"), "bubblewrap")
        self.box = box
        for name in ("f", "d/g", "d/sub/h", "low/a", "low/both", "high/both", "up/u", "work/.keep"):
            box.write("seed/" + name, name)
        box.host_sh("cd seed; rm work/.keep; ln -s d link; ln -s /t/b d/abs; ln -s ../../.. d/up")
        box.write("filter", ALLOW_ALL)
        box.write("args", "--setenv\0FROM\0a file\0--perms\0" "0711\0--dir\0/t/from-args\0")
        self.probe = box.write("probe.py", (TOP / "tests/support/bwrap_probe.py").read_text())

    def same(self, line, **options):
        theirs, ours = (
            self.box.host("bash", "-c", SCRIPT % line, program, **options)
            for program in (shutil.which("bwrap"), self.box.programs / "cordon-bwrap")
        )
        # bubblewrap prints the kernel's options here, and "(null)" for the target.
        errors = [re.sub(r"(overlay mount on) .*: ", r"\1: ", done.stderr) for done in (theirs, ours)]
        assert errors[1] == errors[0], line
        assert ours.stdout.splitlines() == theirs.stdout.splitlines(), line
        return theirs

    def same_inside(self, words, ending="0", **options):
        start = f"{SYSTEM} --ro-bind {self.probe} /probe.py --proc /proc"
        probe = shlex.join(["/usr/bin/python3", "-IS", "/probe.py", ending, *HOST_NAMESPACES])
        done = self.same(f"{start} {words} {probe}", **options)
        return "\nstatus [" in done.stdout


@pytest.fixture
def pair(box):
    return Pair(box)


def file_option(chance, descriptors):
    folder = chance.choice(["/t/a", "/t/b", "/t/a/b", "/t/b/c/d", "t/c/", "/t/a/../e", "/t/a/sub", "/t/s/x"])
    file = chance.choice(["/t/f", "/t/a/g", "/t/b/c/f", "/t/s/f"])
    perms = chance.choice(["", "", "--perms 0700", "--perms 751", "--perms 01777", "--perms 705"])
    bind = chance.choice(["--bind", "--ro-bind", "--dev-bind"])
    choices = [
        f"{bind} {chance.choice(['d', 'link', 'link/sub/', '$PWD/low'])} {folder}",
        f"{bind} {chance.choice(['f', '/dev/null'])} {file}",
        f"{bind}-try {chance.choice(['d', 'missing'])} {folder}",
        f"{perms} {chance.choice(['', '--size 65536'])} --tmpfs {folder}",
        f"--tmpfs {folder} --remount-ro {folder}",
        f"{perms} --dir {folder}",
        f"--dir {folder} --chmod 0750 {folder}",
        f"--dir /t/b --symlink {chance.choice(['b', '/t/b', '../../../t/b'])} /t/s",
        f"--overlay-src low --overlay-src high {chance.choice(['--ro-overlay', '--tmp-overlay'])} {folder}",
        "--unshare-ipc --mqueue /t/queues",
        "--dev /dev",
    ]
    if descriptors:
        kind = chance.choice(["--file", "--bind-data", "--ro-bind-data"])
        # bubblewrap cannot mount over one of these mounts again, so each has a name of its own.
        name = file if kind == "--file" else f"{file}{descriptors[-1]}"
        choices += [f"{perms} {kind} {descriptors[-1]} {name}"] * 2
    choice = chance.choice(choices)
    if descriptors and f" {descriptors[-1]} " in choice:
        descriptors.pop()
    return choice


ONCE = [
    *("--unshare-all", "--share-net", "--unshare-user", "--unshare-user-try", "--unshare-ipc"),
    *("--unshare-pid", "--unshare-net", "--unshare-cgroup", "--unshare-cgroup-try"),
    *("--unshare-uts --hostname inner", "--unshare-user --uid 7", "--unshare-user --gid 0"),
    *("--unshare-user --disable-userns --assert-userns-disabled", "--unshare-pid --as-pid-1"),
    *("--clearenv", "--setenv A 'b c'", "--setenv HOME /usr", "--unsetenv LANG", "--chdir /usr/lib"),
    *("--argv0 /bin/python3", "--new-session", "--die-with-parent", "--level-prefix"),
    *("--cap-add CAP_SYS_ADMIN", "--cap-add ALL", "--cap-drop ALL", "--cap-drop cap_chown"),
    *("--bind-fd 14 /t/by-fd", "--ro-bind-fd 15 /t/file-by-fd", "--args 18", "--sync-fd 19"),
    *("--block-fd 20", "--info-fd 21", "--json-status-fd 22", "--lock-file /probe.py"),
    *("--overlay-src low --overlay up work /t/kept", "--not-a-security-boundary"),
]
FILTERS = ["--seccomp 16", "--add-seccomp-fd 16 --add-seccomp-fd 17"]


def generate(seed):
    chance = random.Random(seed)
    for _ in range(LINES):
        descriptors = [10, 11, 12, 13]
        parts = [file_option(chance, descriptors) for _ in range(chance.randint(1, 7))]
        for part in chance.sample(ONCE, chance.randint(0, 8)) + [chance.choice(["", "", *FILTERS])]:
            parts.insert(chance.randint(0, len(parts)), part)
        yield " ".join(parts), chance.choice(["0", "0", "3", "137", "kill"])


@pytest.mark.parametrize("seed", range(SEEDS))
def test_generated_command_lines(pair, seed):
    ran = [pair.same_inside(words, ending) for words, ending in generate(seed)]
    assert sum(ran) >= LINES // 2


def options_of(program):
    text = subprocess.check_output([program, "--help"], text=True)
    assert re.match(r"usage: \S+ \[OPTIONS\.\.\.\] \[--\] COMMAND \[ARGS\.\.\.\]\n\n", text)
    return re.findall(r"^    (--[a-z0-9-]+(?: [A-Z]{2,}\b)*)", text, re.MULTILINE)


def test_every_option_is_offered_and_covered(programs):
    require(shutil.which("bwrap"), "bubblewrap")
    theirs = options_of("bwrap")
    ours = options_of(programs / "cordon-bwrap")
    assert ours == theirs + ["--memory SIZE", "--cpus", "--pids", "--timeout TIME", "--receipt FILE"]
    generated = " ".join(words for seed in range(SEEDS) for words, _ in generate(seed))
    used = {*f"{SYSTEM} --proc {generated} {' '.join(MISTAKES)}".split(), "--help"}
    assert {option.split()[0] for option in theirs} - used == set()


MISTAKES = """--version
--bogus true
--args x true
--args 40 true
--uid x true
--gid -1 true
--uid 5 true
--gid 5 true
--hostname x true
--perms 9 true
--perms 700 --bind a b true
--perms 700 --perms 700 true
--size 1 --size 1 true
--size 1k --tmpfs /a true
--size 9999999999999999999 --tmpfs /a true
--size 10 --dir /a true
--chmod 700 /a true
--chmod 700 /bin true
--chmod 700 /usr true
--overlay-src low true
--overlay-src low --ro-overlay /a true
--overlay-src missing --tmp-overlay /a true
--overlay-src low --overlay-src . --ro-overlay /a true
--cap-add chown true
--seccomp 10 true
--seccomp 40 true
--seccomp 0 true
--seccomp 16 --add-seccomp-fd 17 true
--userns 40 true
--userns 10 true
--userns 10 --unshare-all true
--userns2 10 --userns2 10 --pidns 10 --pidns 10 --bogus
--disable-userns true
--userns-block-fd 10 true
--unshare-user --userns-block-fd 10 true
--assert-userns-disabled true
--as-pid-1 true
--exec-label a true
--file-label a true
--chdir /a --level-prefix --chdir /b true
--argv0 a --argv0 b true
--json-status-fd 22 missing
--json-status-fd 22 --unshare-pid /usr
--json-status-fd 22 --bind missing /a true
--setenv a=b c true
--bind-try f/x /a true
--bind d /usr/missing true
--bind f /usr/missing/too true
--bind f /usr true
--bind d /usr/bin/true true
--bind d /bin true
--dir /bin true
--symlink /missing /a --dir /a/b true
--symlink /missing /a --file 10 /a true
--symlink a /a --dir /a/b true
--symlink x /bin true
--symlink x /usr true
--symlink usr/bin /bin true
--file 40 /a true
--bind-fd 40 /a true
--remount-ro /missing true
--dir /a --remount-ro /a true
--mqueue /a true
--tmpfs / true
--bind d /a/.. true
--bind d /t/a --dir /t/b --dir /t/a/abs/made --file 10 /t/a/up/inside ls / /t/b
--tmpfs /a --dir /a/b --tmpfs /a --bind d /a/c ls /a
--dev /dev --remount-ro /dev/null --proc /proc grep -o '/dev/null r[^ ]*' /proc/self/mountinfo
--unshare-net --proc /proc --bind /proc/sys/net/ipv4/conf/lo /a test /a -ef /proc/sys/net/ipv4/conf/lo
--unshare-net --proc /proc --ro-bind f /proc/sys/net/ipv4/ip_forward cat /proc/sys/net/ipv4/ip_forward
--bind missing /a true <&- >&- 2>&-
--clearenv --chdir usr/../bin env
--bind / / --tmpfs /tmp ls /tmp /proc/driver""".splitlines()


def test_mistakes_and_corners(pair):
    for line in MISTAKES:
        pair.same(f"{SYSTEM} {line}")


@pytest.mark.user_only
def test_missing_operands(box):
    for option in (o.split()[0] for o in options_of("bwrap") if " " in o):
        if option == "--overlay-src":
            continue  # bubblewrap takes the end of the line for its operand
        theirs, ours = (box.host(p, option) for p in ("bwrap", box.programs / "cordon-bwrap"))
        assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)


def test_joining_namespaces(pair, box):
    inner = "unshare -U --map-user=5 --map-group=5 sh -c 'echo ready; exec sleep 600'"
    holder = box.popen("unshare", "-Urpf", "--kill-child", "sh", "-c", f"{inner}; :")

    def child_of(pid):
        return wait_until(lambda: Path(f"/proc/{pid}/task/{pid}/children").read_text().split())[0]

    with ended(holder):
        assert holder.stdout.readline() == "ready\n"
        first = child_of(holder.pid)
        given = f"30</proc/{first}/ns/user 31</proc/{first}/ns/pid 32</proc/{child_of(first)}/ns/user"
        for words in ("", "--cap-drop ALL", "--userns2 32", "--pidns 31 --unshare-pid --unshare-net"):
            ran = pair.same_inside(f"--userns 30 --uid 0 --gid 0 {words} {given}")
            assert ran, words
        pair.same_inside(f"--userns 30 {given}")
        pair.same(f"{SYSTEM} --userns 30 --uid 4 {given} true")
        pair.same(f"{SYSTEM} --userns 30 --uid 0 --gid 0 --pidns 31 {given} --proc /proc cat /proc/1/comm")


def test_a_caller_that_writes_the_id_maps(box):
    seen = []
    for program in ("bwrap", box.programs / "cordon-bwrap"):
        options = f"{SYSTEM} --proc /proc --unshare-user --userns-block-fd 8 --info-fd 9".split()
        script = "read -r a b c </proc/self/uid_map; echo $a $b $c; id -u"
        line = shlex.join([str(program), *options, "sh", "-c", script])
        with ended(box.popen("bash", "-c", f"exec {line} 8<&0 9>&2", stdin=subprocess.PIPE)) as process:
            assert process.stderr.readline() == "{\n"
            child = re.search(r'"child-pid": (\d+)', process.stderr.readline())[1]
            box.host_sh(f"echo '9 {box.uid} 1' >/proc/{child}/uid_map; echo deny >/proc/{child}/setgroups")
            box.host_sh(f"echo \"9 $(id -g) 1\" >/proc/{child}/gid_map")
            process.stdin.write("x")
            process.stdin.flush()
            seen.append((process.stdout.read(), process.wait()))
    assert seen == [(f"9 {box.uid} 1\n9\n", 0)] * 2
