"""Debian's kernels, unpacked once into a cache, each with an initramfs that can mount the disk."""

import fcntl
import lzma
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path.home() / ".cache/cordon-dev/kernels"
SERIES = ("6.1", "6.12")
BOOT_MODULES = ["virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "overlay", "crc32c_generic", "ext4"]
KEPT_MODULES = ["arch", "crypto", "fs", "lib", "net", "drivers/block", "drivers/virtio", "drivers/net/veth*"]

INIT = """#!/busybox sh
set -e
for module in /*.ko; do /busybox insmod "$module"; done
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 -o noinit_itable /dev/vda /disk
for tree in usr etc; do
  /busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=262144 $tree /disk/vm/$tree/host
  layers=lowerdir=/disk/vm/$tree/host,upperdir=/disk/vm/$tree/changes,workdir=/disk/vm/$tree/work
  /busybox mount -t overlay -o $layers $tree /disk/$tree
done
/busybox mount -o move /dev /disk/dev
exec /busybox switch_root /disk /vm/guest boot
"""


def output(*argv, **options):
    return subprocess.check_output(list(map(str, argv)), text=True, **options)


def newest_package(series):
    pattern = rf"^linux-image-{re.escape(series)}\.[0-9]+(-[0-9]+|\+deb[0-9]+)-amd64$"
    for _ in range(2):
        names = [line.split()[0] for line in output("apt-cache", "search", "-n", pattern).splitlines()]
        if names:
            return max(names, key=lambda name: list(map(int, re.findall(r"\d+", name))))
        subprocess.run(["apt-get", "update", "-qq"], check=False)
    raise RuntimeError(f"apt offers no Linux {series}")


def unpack(package, tree):
    output("apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", package, cwd=tree)
    (archive,) = tree.glob("*.deb")
    wanted = ["*/vmlinuz-*", "*/modules.*", *(f"*/kernel/{part}" for part in KEPT_MODULES)]
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as files:
        output("tar", "-x", "--wildcards", "--transform=s,^./usr/,./,", *wanted, stdin=files.stdout, cwd=tree)
    archive.unlink()
    next(tree.glob("boot/vmlinuz-*")).rename(tree / "vmlinuz")


def make_initramfs(tree, release):
    staging = tree / "initramfs"
    for name in ("dev", "disk"):
        (staging / name).mkdir(parents=True)
    shutil.copy("/bin/busybox", staging)
    (staging / "init").write_text(INIT)
    (staging / "init").chmod(0o755)
    plan = output("/sbin/modprobe", "-d", tree, "-S", release, "-a", "--show-depends", *BOOT_MODULES)
    for number, path in enumerate(dict.fromkeys(re.findall(r"^insmod (\S+)", plan, re.MULTILINE))):
        module = Path(path).read_bytes()
        (staging / f"{number:02}.ko").write_bytes(lzma.decompress(module) if path.endswith(".xz") else module)
    names = "\n".join(path.name for path in staging.iterdir())
    output("busybox", "cpio", "-o", "-H", "newc", "-F", tree / "initrd", input=names, cwd=staging, stderr=subprocess.DEVNULL)
    shutil.rmtree(staging)


def kernel(series):
    """A folder with `vmlinuz`, `initrd` and `lib/modules`."""
    folder = CACHE / series
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{series}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                tree = Path(work, "tree")
                tree.mkdir()
                package = newest_package(series)
                release = package.removeprefix("linux-image-")
                unpack(package, tree)
                output("/sbin/depmod", "-b", tree, release, stderr=subprocess.DEVNULL)
                make_initramfs(tree, release)
                tree.rename(folder)
    return folder
