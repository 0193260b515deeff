"""A command that sees uid 0 unpacks, copies and shares files as root does, and leaves no setuid file."""

import errno
import io
import shutil
import tarfile

import pytest
from harness import ended, require

WAYS = {"mapped": [], "shielded": ["--device", "/dev/null"], "watched": ["--explain"], "custom filter": ["--deny-syscall", "ptrace"]}
each_way = pytest.mark.parametrize("options", WAYS.values(), ids=WAYS)
also_landlock = pytest.mark.parametrize("options", [*WAYS.values(), ["--backend", "landlock"]], ids=[*WAYS, "landlock"])

OPENAT2 = """import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
BENEATH, IN_ROOT, NO_SYMLINKS = 8, 16, 4
def openat2(path, flags=0, mode=0, resolve=0, folder=-100):
    made = libc.syscall(437, folder, path.encode(), (ctypes.c_uint64 * 3)(flags, mode, resolve), ctypes.c_size_t(24))
    return made if made >= 0 else -ctypes.get_errno()
def read(*arguments, **named):
    made = openat2(*arguments, **named)
    return os.read(made, 6) if made >= 0 else errno.errorcode[-made]
"""


def make_foreign_tarball(box):
    with tarfile.open(box.workspace / "a.tar", "w") as archive:
        for name, kind, mode in (("d", tarfile.DIRTYPE, 0o2775), ("d/file", tarfile.REGTYPE, 0o644), ("d/link", tarfile.SYMTYPE, 0o777)):
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode, entry.uid, entry.gid, entry.linkname = kind, mode, 1234, 2345, "file" * (kind == tarfile.SYMTYPE)
            archive.addfile(entry, io.BytesIO())


@also_landlock
def test_a_tarball_of_another_users_files(box, options):
    require(shutil.which("bsdtar"), "bsdtar")
    make_foreign_tarball(box)
    box.out("mkdir gnu bsd; tar -xpf a.tar -C gnu && bsdtar -xpf a.tar -C bsd && python3 -m tarfile -e a.tar py", *options)
    assert box.host_sh("stat -c '%u %a' */d */d/file") == f"{box.uid} 2775\n" * 3 + f"{box.uid} 644\n" * 3


def test_only_uid_zero_seems_to_give_files_away(box):
    script = "touch f && install -o 1234 -g 2345 f g && chown -h 1234 f && chgrp 2345 f"
    box.out(script, "--user", "0:0")
    assert box.host_sh("stat -c %u:%g f g") == f"{box.uid}:{box.uid}\n" * 2
    assert box.fails(script, "--user", "77:77")
    assert box.fails("chown 1234 f", "--user", "0:0", "--deny-syscall", "fchownat")
    assert box.fails("chown 0:0 /etc/passwd", "--user", "0:0")


@also_landlock
def test_setgid_folders(box, options):
    box.out("git init -q --shared --bare shared && mkdir d && chmod g+s d && cp -a d e && install -d -m 2750 f", *options)
    assert box.host_sh("find shared/objects d e f -maxdepth 0 -perm -2000").split() == ["shared/objects", "d", "e", "f"]


@pytest.mark.root_only
@also_landlock
def test_no_other_file_becomes_setgid(box, options):
    script = f"touch f; ln -s f link; mkdir d; ! chmod g+s f && ! chmod g+s link && ! chmod ug+s d && ! chmod g+s {box.outside} && chmod g+s d"
    box.out(script, *options)
    assert box.host_sh("find .. -perm /6000") == "../project/d\n"


@each_way
def test_openat2_answers_as_outside(box, options):
    box.write("a.py", OPENAT2 + """
os.chdir(os.environ["PLACE"]); os.mkdir("d"); os.umask(0o027)
os.write(openat2("d/f", os.O_CREAT | os.O_WRONLY, 0o666), b"inside")
os.symlink("/f", "d/absolute"); os.symlink("f", "d/relative"); os.mkfifo("d/fifo")
d = openat2("d", os.O_PATH | os.O_DIRECTORY, resolve=BENEATH)
print(oct(os.stat("f", dir_fd=d).st_mode), os.stat("d/f").st_uid)
for path in ("f", "relative", "absolute", "../d/f", "none", "f/x", ""):
    print([read(path, resolve=how, folder=d) for how in (0, BENEATH, IN_ROOT, NO_SYMLINKS)])
print(read("d/f", os.O_CREAT), read("d/f", os.O_CREAT | os.O_EXCL), read("d/relative", os.O_NOFOLLOW), read("d/f", mode=1))
print(read("d", os.O_TMPFILE | os.O_RDWR, 0o600), read("/dev/zero"), read("/proc/self/comm"), read("d", os.O_CREAT))
print([os.get_inheritable(openat2("d/f", flags)) for flags in (0, os.O_CLOEXEC)], read("d/f", os.O_RDWR | os.O_TRUNC))
""")
    assert box.out("PLACE=. python3 a.py", *options) == box.host_sh("mkdir there; PLACE=there python3 a.py")


@each_way
def test_openat2_reaches_no_more_than_open(box, options):
    secret = box.write(box.outside / "secret", "canary")
    box.write("hidden", "canary")
    box.write("kept/file", "public")
    box.write("a.py", OPENAT2 + f"""
print(read("{secret}"), read("../" * 20 + "{secret}"), read("hidden"), read("/etc/shadow"), read("/proc/1/environ"))
print(read("kept/file"), read("kept/file", os.O_RDWR), read("kept/new", os.O_CREAT), read("/proc/sys/kernel/hostname"))
""")
    output = box.out("python3 a.py", "--hide", "hidden", "--read", "kept", *options)
    assert output == "ENOENT ENOENT b'' EACCES EACCES\nb'public' EROFS EROFS b'cordon'\n"
    assert box.host_sh("python3 a.py").count("canary") == 3


def test_openat2_obeys_a_programs_own_landlock_rules(box):
    box.write("a.py", OPENAT2 + """
if os.fork() == 0:
    assert libc.syscall(446, libc.syscall(444, (ctypes.c_uint64 * 1)(4), ctypes.c_size_t(8), 0), 0) == 0
    os._exit(openat2("a.py") >= 0)
print(os.wait()[1], read("a.py"))
""")
    assert box.out("python3 a.py") == "0 b'import'\n"


def test_openat2_from_many_threads(box):
    box.write("a.py", OPENAT2 + """
from concurrent.futures import ThreadPoolExecutor
print(set(ThreadPoolExecutor(200).map(lambda _: os.close(openat2("a.py")), range(2000))))
""")
    assert box.out("python3 a.py") == "{None}\n"


def test_openat2_can_be_denied(box):
    box.write("a.py", OPENAT2 + "print(read('a.py'))")
    assert box.out("python3 a.py; python3 a.py", "--pids", "20" if box.is_root else "none") == "b'import'\n" * 2
    assert box.out("python3 a.py", "--deny-syscall", "openat2") == "EPERM\n"


@pytest.mark.root_only
def test_a_killed_run_leaves_no_setuid_file(box):
    box.workspace.chmod(0o2775)
    box.write("a.py", OPENAT2 + """
made = [openat2(str(mode), os.O_CREAT, mode) for mode in (0o755, 0o4755, 0o2755)]
print(made[0] > 0, made[1:], libc.chmod(b"a.py", 0o2755), flush=True)
input()
""")
    with ended(box.popen(box.program, "run", "--", "python3", "a.py", stdin=-1)) as process:
        assert process.stdout.readline() == f"True {[-errno.EPERM] * 2} -1\n"
    assert box.host_sh("find . -type f -perm /6000") == ""


@pytest.mark.root_only
def test_a_host_that_has_taken_the_seccomp_listener(box):
    box.write("a.py", OPENAT2 + "print(read('a.py'), libc.chmod(b'a.py', 0o2755))")
    box.write("host.py", """import ctypes, os, platform, struct, sys
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7fff0000))
seccomp = {"x86_64": 317, "aarch64": 277}[platform.machine()]
os.set_inheritable(ctypes.CDLL(None).syscall(seccomp, 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))), True)
os.execvp(sys.argv[1], sys.argv[1:])
""")
    assert box.host_sh("python3 host.py $CORDON run -- python3 a.py") == "ENOSYS -1\n"
    done = box.host("python3", "host.py", box.program, "run", "--backend", "landlock", "true")
    assert done.returncode == 125 and "--backend native" in done.stderr
