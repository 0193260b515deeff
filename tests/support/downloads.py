"""What the slow tests fetch once: Debian source packages and conda-forge programs."""

import fcntl
import shutil
import subprocess
from pathlib import Path

from harness import require

CACHE = Path("/var/tmp/cordon-dev")  # where an ordinary user can read it


def cached(name, make):
    """The folder `name`, which `make(folder)` fills if no earlier call finished doing so."""
    CACHE.mkdir(mode=0o755, exist_ok=True)
    folder, done = CACHE / name, CACHE / f"{name}.done"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            done.touch()
    return folder


def conda_prefix(name, *packages):
    def make(folder):
        require(shutil.which("micromamba"), "micromamba")
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", *packages], check=True)

    return cached(name, make)


def npm_managers():
    def make(folder):
        require(shutil.which("npm"), "npm")
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, "pnpm@10", "@yarnpkg/cli-dist@4", "playwright-core@1"], check=True)

    return cached("npm-managers", make) / "node_modules/.bin"


def source_apt_options(folder):
    """apt with a source list of its own, so that the host's stays as it is."""
    return ["-qq", f"-oDir::Etc::SourceList={folder}/list", "-oDir::Etc::SourceParts=-", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}", "-oAPT::Sandbox::User=root"]


def make_source_index(folder):
    (folder / "lists/partial").mkdir(parents=True)
    targets = subprocess.check_output(["apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Label: Debian"], text=True)
    archive = min(targets.splitlines(), key=len)  # the release itself, not its updates
    (folder / "list").write_text(f"deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {archive} main\n")
    subprocess.run(["apt-get", *source_apt_options(folder), "update"], check=True)


def debian_source(package):
    """The upstream tree of a Debian source package."""

    def make(folder):
        options = source_apt_options(cached("source-index", make_source_index))
        (folder / "tree").mkdir(parents=True)
        subprocess.run(["apt-get", *options, "source", "--download-only", package], cwd=folder, check=True)
        subprocess.run(["tar", "--strip-components=1", "--no-same-owner", "-C", "tree", "-xf", next(folder.glob("*.orig.tar.?z"))], cwd=folder, check=True)

    return cached(f"source-{package}", make) / "tree"
