"""An empty FUSE file system, whose server can stop answering."""

import ctypes
import errno
import os
import struct
import subprocess
import threading

LOOKUP, FORGET, GETATTR, STATFS, INIT, OPENDIR, READDIR, INTERRUPT, BATCH_FORGET = 1, 2, 3, 17, 26, 27, 28, 36, 42
ANSWERS = {
    INIT: struct.pack("=IIIIHHI", 7, 22, 0, 0, 0, 0, 4096),
    GETATTR: struct.pack("=QII6Q10I", 0, 0, 0, 1, *[0] * 8, 0o40755, 2, *[0] * 5),
    STATFS: bytes(80),
    OPENDIR: bytes(16),
    READDIR: b"",
}


class Mount:
    """It is at `path` for each later process of the box, and for no other.

    While `hung` is set, the server reads requests and leaves them unanswered. Not even SIGKILL then
    ends the process that made one.
    """

    def __init__(self, box, path):
        self.hung = False
        self.device = os.open("/dev/fuse", os.O_RDWR)
        path.mkdir(parents=True, exist_ok=True)
        options = f"fd={self.device},rootmode=40755,user_id=0,group_id=0,allow_other"
        script = f'mount -ic -t fuse -o {options} hung "$0"; echo; read end || umount -flc "$0"'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "pass_fds": [self.device]}
        self.holder = subprocess.Popen(["unshare", "-m", "sh", "-ec", script, path], **pipes)
        assert self.holder.stdout.readline()
        self.server = threading.Thread(target=self._serve, daemon=True)
        self.server.start()
        become = box.become

        def enter_and_become():
            folder = os.getcwd()
            assert ctypes.CDLL(None).setns(os.open(f"/proc/{self.holder.pid}/ns/mnt", os.O_RDONLY), 0) == 0
            os.chdir(folder)
            become()

        box.become = enter_and_become

    def _serve(self):
        while True:
            try:
                _, kind, number = struct.unpack_from("=IIQ", os.read(self.device, 1 << 20))
                if self.hung or kind in (FORGET, BATCH_FORGET, INTERRUPT):
                    continue
                body = ANSWERS.get(kind, b"")
                error = 0 if kind in ANSWERS else errno.ENOENT if kind == LOOKUP else errno.ENOSYS
                os.write(self.device, struct.pack("=IiQ", 16 + len(body), -error, number) + body)
            except OSError as failure:
                if failure.errno != errno.ENOENT:
                    return

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """A forced unmount ends the requests that are still open."""
        self.holder.communicate(timeout=30)
        self.server.join(30)
        os.close(self.device)
