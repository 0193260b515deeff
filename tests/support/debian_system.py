"""A real Debian root file system, and a few packages to install in it."""

import subprocess

from downloads import cached

PACKAGES = ["adduser", "libatomic1", "libjemalloc2", "liblzf1", "patch", "redis-server", "redis-tools", "sudo"]


def debian_root():
    """A tar of the smallest Debian 12, with Python."""

    def make(folder):
        folder.mkdir()
        script = """mkdir root; mount -t tmpfs -o mode=755 none root
            debootstrap --variant=minbase --include=python3 bookworm root
            tar -cf root.tar -C root --exclude='*.deb' --exclude='./var/lib/apt/lists/*' --exclude='./var/cache/apt/*.bin' ."""
        subprocess.run(["unshare", "--mount", "bash", "-ec", script], cwd=folder, check=True, capture_output=True, timeout=900)

    return cached("bookworm", make) / "root.tar"


def package_archive():
    """A folder that apt takes as `deb [trusted=yes] URL ./`."""

    def make(folder):
        folder.mkdir()
        script = f"apt-get -qq download {' '.join(PACKAGES)}; for p in *%*; do mv $p ${{p/\\%3a/-}}; done; dpkg-scanpackages . > Packages"
        subprocess.run(["bash", "-ec", script], cwd=folder, check=True, capture_output=True)

    return cached("bookworm-debs", make)
