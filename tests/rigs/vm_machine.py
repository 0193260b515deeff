"""An emulated machine with a Debian kernel, pure cgroup v2, swap and no network card.

    with Machine("6.1") as vm:
        vm.out("cordon run --pids 9 -- true")         # as `tester`, in a delegated cgroup
        vm.out("sysctl -w ...", user="root")
        vm.start_systemd()                            # from here on, each script is a new login

The guest sees the host's /usr and /etc, and its writes to them are thrown away. All else is a
fresh ext4 disk. The built programs are in /usr/local/bin. A script starts in ~/project, under
`bash -eu`. Booting is the costly part, so share a machine between tests.
"""

import itertools
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

from rigs.vm_kernel import kernel

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("CORDON_BUILD", HERE.parents[1] / "build"))
ACCOUNTS = {"root": 0, "messagebus": 100, "tester": 1000, "stranger": 1001, "nobody": 65534}
LINKS = {
    **{name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")},
    **{f"vm/dev/{name}": f"fd/{n}" for n, name in enumerate(("stdin", "stdout", "stderr"))},
    "var/run": "/run",
}
FILES = {
    "etc/passwd": "".join(f"{n}:*:{i}:{i}::/home/{n}:/bin/bash\n" for n, i in ACCOUNTS.items()),
    "etc/group": "tty:x:5:\n" + "".join(f"{n}:x:{i}:\n" for n, i in ACCOUNTS.items()),
    "etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "etc/hosts": "127.0.0.1 localhost vm\n",
    "etc/hostname": "vm\n",
    "etc/fstab": "",
    "etc/machine-id": "c0" * 16 + "\n",
    "etc/pam.d/runuser": "auth sufficient pam_rootok.so\nsession required pam_systemd.so type=tty class=user\n",
    # A user's manager outlasts the gap between two scripts.
    "etc/systemd/logind.conf": "[Login]\nUserStopDelaySec=infinity\n",
}
SERVICE = """[Unit]
Requires=dbus.service systemd-logind.service
After=dbus.service systemd-logind.service
FailureAction=poweroff-immediate
[Service]
ExecStart=/vm/guest serve
IgnoreSIGPIPE=no
StandardOutput=tty
"""


class Machine:
    def __init__(self, series="6.1", shares=(), boot_options="", cpus=1, memory="1G"):
        """`shares` are host folders that the guest can read at the same path."""
        self.kernel = kernel(series)
        self.shares = [(self.kernel / "lib/modules", "/usr/lib/modules"), *((p, p) for p in shares)]
        self.options = ["-smp", str(cpus), "-m", memory]
        self.options += ["-append", f"console=ttyS0 quiet panic=-1 cgroup_no_v1=all mitigations=off {boot_options}"]
        self.jobs = itertools.count()
        self.qemu = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="test-vm-", dir="/var/tmp"))
        self.exchange = self.folder / "exchange"  # /vm/exchange in the guest, and writable
        try:
            self.exchange.mkdir()
            self._make_disks()
            self._start()
            self._reply(600)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.qemu:
            self.qemu.kill()
            self.qemu.communicate()
        shutil.rmtree(self.folder)

    def sh(self, script, user="tester", timeout=600):
        """Runs a script as `tester`, `root`, or `stranger`, to whom no cgroup is delegated."""
        job = self.exchange / str(next(self.jobs))
        job.with_suffix(".sh").write_text(script)
        self.qemu.stdin.write(f"{job.name} {user}\n".encode())
        status = int(self._reply(timeout))
        out, err = (job.with_suffix(end).read_text(errors="replace") for end in (".out", ".err"))
        return subprocess.CompletedProcess(script, status, out, err)

    def out(self, script, **options):
        """The output of a script that has to succeed."""
        done = self.sh(script, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_systemd(self):
        self.qemu.stdin.write(b"systemd\n")
        self._reply(600)

    def _reply(self, timeout):
        ready = select.select([self.qemu.stdout], [], [], timeout)[0]
        line = self.qemu.stdout.readline() if ready else b""
        if not line:
            self.qemu.kill()  # a late reply would be taken for the next script's
            console = (self.folder / "console").read_text(errors="replace")
            raise RuntimeError(f"the guest did not answer. Its console:\n{console[-4000:]}")
        return line

    def _make_disks(self):
        tree = self.folder / "tree"
        folders = ["dev", "etc", "proc", "run", "sys", "usr", "tmp", "var/tmp", "var/lib", "vm/dev", "vm/exchange"]
        folders += [f"vm/{name}/{part}" for name in ("usr", "etc") for part in ("host", "changes", "work")]
        folders += [f"home/{user}/project" for user in ("root", "tester", "stranger")]
        for name in [*folders, "vm/usr/changes/local/bin"]:
            (tree / name).mkdir(parents=True, exist_ok=True)
        for name, text in FILES.items():
            path = tree / "vm/etc/changes" / name.removeprefix("etc/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        (tree / "vm/guest.service").write_text(SERVICE)
        (tree / "vm/shares").write_text("".join(f"share{n} {at}\n" for n, (_, at) in enumerate(self.shares)))
        shutil.copy(HERE / "vm_guest", tree / "vm/guest")
        for program in filter(Path.is_file, BUILD.glob("cordon*")):
            shutil.copy(program, tree / "vm/usr/changes/local/bin")
        for name, target in LINKS.items():
            (tree / name).symlink_to(target)
        script = """
            chmod -R a+rX tree && chmod 1777 tree/tmp tree/var/tmp
            for user in tester:1000 stranger:1001; do chown -R ${user#*:}:${user#*:} tree/home/${user%:*}; done
            truncate -s 4G disk && /sbin/mkfs.ext4 -q -O ^has_journal -d tree disk
            truncate -s 1G swap && chmod 600 swap && /sbin/mkswap -q swap"""
        subprocess.run(["sh", "-ec", script], cwd=self.folder, check=True)

    def _start(self):
        argv = ["setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-accel", "tcg", "-cpu", "max"]
        argv += ["-nodefaults", "-no-reboot", "-display", "none", "-nic", "none", *self.options]
        argv += ["-kernel", self.kernel / "vmlinuz", "-initrd", self.kernel / "initrd"]
        argv += ["-serial", "file:console", "-serial", "stdio"]
        for disk in ("disk", "swap"):
            argv += ["-drive", f"file={disk},format=raw,if=virtio,cache=unsafe"]
        shown = {"usr": "/usr", "etc": "/etc", **{f"share{n}": p for n, (p, _) in enumerate(self.shares)}}
        for tag, path in {**shown, "exchange": "exchange"}.items():
            access = ",readonly=on" if tag in shown else ""
            escaped = str(path).replace(",", ",,")
            argv += ["-virtfs", f"local,path={escaped},mount_tag={tag},security_model=none,multidevs=remap{access}"]
        self.qemu = subprocess.Popen(argv, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
