"""sandbox-exec for Linux. Each system call waits while a judge puts it to the profile.

It answers as macOS would for a command that means no harm. It is no sandbox: the command could
change a path after the judge has read it, or use a call that is not in the table.
"""

import _signal
import _socket
import ctypes
import errno
import fcntl
import os
import re
import select
import struct
import sys

from seatbelt import Profile

seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
ALLOW, NOTIFY, CONTINUE = 0x7FFF0000, 0x7FC00000, 1
RECEIVE, SEND = 0xC0502100, 0xC0182101
HERE, NO_FOLLOW = -100, 0x100


class Call:
    """One waiting call. Each method that is named in CALLS yields its operations and their subjects."""

    def __init__(self, process, session):
        self.process, self.session = process, session

    def read(self, address, size):
        memory = os.open(f"/proc/{self.process}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def resolve(self, folder, name, follow=True):
        folder = ctypes.c_int(folder).value
        start = f"/proc/{self.process}/" + ("cwd" if folder == HERE else f"fd/{folder}")
        path = name if name.startswith("/") else os.path.join(os.readlink(start), name)
        if re.match("/proc/|/dev/(fd/|std)", path):
            return re.sub("^/dev/std.*", "/dev/fd/0", path)
        parent, last = os.path.split(path.rstrip("/") or "/")
        return os.path.realpath(path) if follow or last in (".", "..") else os.path.join(os.path.realpath(parent), last)

    def path(self, folder, address, follow=True):
        name = os.fsdecode(self.read(address, 4096).partition(b"\0")[0]) if address else ""
        return name and self.resolve(folder, name, follow)

    def target(self, process):
        return "same-sandbox" if process <= 0 or os.getsid(process) == self.session else "others"

    def on(self, operation, path):
        """A missing file is missing whatever the profile says. /proc and /sys stand for sysctl."""
        if about := re.match(r"/proc/(\d+)/", path):
            yield "process-info-pidinfo", self.target(int(about[1]))
        elif not re.match("/(proc|sys)(/|$)", path) and (os.path.lexists(path) or path.startswith("/dev/fd/")):
            yield operation, path

    def openat(self, folder, name, flags):
        path = self.path(folder, name, not flags & os.O_NOFOLLOW)
        if flags & os.O_CREAT and not path.startswith("/dev/fd/") and not os.path.lexists(path):
            yield "file-write-create", path
        if flags & os.O_ACCMODE != os.O_WRONLY:
            yield from self.on("file-read-metadata" if flags & os.O_PATH else "file-read-data", path)
        if flags & (os.O_ACCMODE | os.O_TRUNC):
            yield from self.on("file-write-data", path)

    def look(self, folder, name, flags=0):
        return self.on("file-read-metadata", self.path(folder, name, not flags & NO_FOLLOW))

    def access(self, folder, name, mode):
        return self.on("file-read-metadata" if mode & 7 else "file-test-existence", self.path(folder, name))

    def create(self, folder, name):
        if not os.path.lexists(path := self.path(folder, name, False)):
            yield "file-write-create", path

    def unlink(self, folder, name):
        return self.on("file-write-unlink", self.path(folder, name, False))

    def rename(self, *places):
        yield from self.unlink(*places[:2])
        yield from self.unlink(*places[2:4])
        yield "file-write-create", self.path(*places[2:4], False)

    def link(self, *places):
        yield from self.on("file-link", self.path(*places[:2], False))
        yield from self.create(*places[2:4])

    def chmod(self, folder, name, mode):
        return self.on("file-write-setugid" if mode & 0o6000 else "file-write-mode", self.path(folder, name))

    def address(self, operation, descriptor, address, size):
        raw = self.read(address, size & 0xFFFF) if address else b"\0\0"
        family = int.from_bytes(raw[:2], sys.byteorder)
        if family == _socket.AF_UNIX:
            yield operation, self.resolve(HERE, os.fsdecode(raw[2:].partition(b"\0")[0]))
        elif family in (_socket.AF_INET, _socket.AF_INET6):
            protocol = os.getxattr(f"/proc/{self.process}/fd/{descriptor}", "system.sockprotoname")[:3]
            host = _socket.inet_ntop(family, raw[4:8] if family == _socket.AF_INET else raw[8:24])
            yield operation, f"{protocol.decode().lower()} {host} {int.from_bytes(raw[2:4], 'big')}"


CALLS = {
    "open": lambda call, a: call.openat(HERE, *a[:2]),
    "openat": lambda call, a: call.openat(*a[:3]),
    "stat chdir": lambda call, a: call.look(HERE, a[0]),
    "lstat readlink": lambda call, a: call.look(HERE, a[0], NO_FOLLOW),
    "readlinkat": lambda call, a: call.look(*a[:2], NO_FOLLOW),
    "newfstatat": lambda call, a: call.look(*a[:2], a[3]),
    "statx": lambda call, a: call.look(*a[:3]),
    "access": lambda call, a: call.access(HERE, *a[:2]),
    "faccessat faccessat2": lambda call, a: call.access(*a[:3]),
    "execve": lambda call, a: call.on("process-exec", call.path(HERE, a[0])),
    "mkdir": lambda call, a: call.create(HERE, a[0]),
    "mkdirat mknodat": lambda call, a: call.create(*a[:2]),
    "symlink": lambda call, a: call.create(HERE, a[1]),
    "symlinkat": lambda call, a: call.create(*a[1:3]),
    "unlink rmdir": lambda call, a: call.unlink(HERE, a[0]),
    "unlinkat": lambda call, a: call.unlink(*a[:2]),
    "rename": lambda call, a: call.rename(HERE, a[0], HERE, a[1]),
    "renameat renameat2": lambda call, a: call.rename(*a),
    "link": lambda call, a: call.link(HERE, a[0], HERE, a[1]),
    "linkat": lambda call, a: call.link(*a),
    "chmod": lambda call, a: call.chmod(HERE, *a[:2]),
    "fchmodat": lambda call, a: call.chmod(*a[:3]),
    "connect": lambda call, a: call.address("network-outbound", *a[:3]),
    "sendto": lambda call, a: call.address("network-outbound", a[0], *a[4:6]),
    "bind": lambda call, a: call.address("network-bind", *a[:3]),
    "socket": lambda call, a: [("system-socket", "AF_UNIX")] if a[0] == _socket.AF_UNIX else [],
    "kill": lambda call, a: [("signal", call.target(ctypes.c_int(a[0]).value))],
    "fork vfork clone": lambda call, a: [("process-fork", "")],
    "shmget shmat": lambda call, a: [("ipc-sysv-shm", "")],
}
NUMBERED = {
    number: operations
    for names, operations in CALLS.items()
    for name in names.split()
    if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0
}


def answer_one(listener, profile, session):
    identity, process, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", fcntl.ioctl(listener, RECEIVE, bytes(80)))
    try:
        asked = NUMBERED[number](Call(process, session), arguments)
        error = 0 if all(profile.allows(*question) for question in asked) else errno.EPERM
    except OSError as fault:
        error = fault.errno
    fcntl.ioctl(listener, SEND, struct.pack("QqiI", identity, 0, -error, 0 if error else CONTINUE))


def judge(listener, profile, session):
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        try:
            answer_one(listener, profile, session)
        except FileNotFoundError:
            pass  # a signal has ended the call


def start_judge(profile):
    """In a process that is neither the command's child nor in its group. Returns the way to it."""
    ours, theirs = _socket.socketpair()
    session = os.getsid(0)
    if os.fork() != 0:
        os.wait()
        return ours
    try:
        if os.fork() == 0:
            os.setsid()
            os.closerange(0, theirs.fileno())
            os.closerange(theirs.fileno() + 1, 1 << 16)
            ((_, _, rights),) = theirs.recvmsg(1, _socket.CMSG_SPACE(4))[1]
            judge(struct.unpack("i", rights)[0], profile, session)
    finally:
        os._exit(0)


def main(notes, weakness=None):
    """`notes` gets what it was started with. `weakness` is a pattern in the profile, and its replacement."""
    _, option, file, *command = sys.argv
    assert option == "-f"
    with open(file, errors="surrogateescape") as source, open("/proc/self/environ") as given, open(notes, "w") as seen:
        text = source.read()
        seen.write(f"{os.stat(file).st_mode & 0o777:o} {file} {given.read()}")
    way = start_judge(Profile(re.sub(*weakness, text) if weakness else text))
    rules = ctypes.c_void_p(seccomp.seccomp_init(ALLOW))
    for number in NUMBERED:
        assert seccomp.seccomp_rule_add(rules, NOTIFY, number, 0) == 0
    assert seccomp.seccomp_load(rules) == 0
    listener = seccomp.seccomp_notify_fd(rules)
    way.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))])
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    os.execve(command[0], command, {})
