"""Images beside the engines: starts, an import, a pull, a snapshot and an install. Needs root."""

import gzip
import io
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Bench, program, row, target

RIG = Path(__file__).resolve().parents[2] / "tests/rigs/engine"
SUPPORT = RIG.parents[1] / "support"
ENVELOPE = ["--memory", "2G", "--cpus", "2", "--pids", "256"]
THE_SAME = ["--memory=2g", "--memory-swap=2g", "--cpus=2", "--pids-limit=256", "--network=none"]
LOCKED = ["--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges", "--user=65532"]
LEAST = {"docker": 50, "podman": 30}
FILE_COUNTS = (1_000, 10_000)


def quietly(*argv: str | Path) -> str:
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()


def write_root(path: Path, files: int = 0) -> Path:
    """Debian's top folders and `true`, with files of about 10 KB that compress as programs do."""
    busybox, chance = Path(program("busybox")).read_bytes(), random.Random(1)
    with tarfile.open(path, "w") as archive:

        def add(name: str, kind: bytes, content: bytes = b"", link: str = "") -> None:
            info = tarfile.TarInfo(name)
            info.type, info.mode, info.size, info.linkname = kind, 0o755, len(content), link
            archive.addfile(info, io.BytesIO(content))

        for name in "boot dev etc home media mnt opt proc root run srv sys tmp usr usr/bin var".split():
            add(name, tarfile.DIRTYPE)
        for name in ("bin", "lib", "sbin"):
            add(name, tarfile.SYMTYPE, link=f"usr/{name}")
        add("usr/bin/true", tarfile.REGTYPE, busybox)
        for number in range(files):
            if number % 10 == 0:
                add(f"usr/{number // 10}", tarfile.DIRTYPE)
            start, size = chance.randrange(len(busybox) // 2), int(chance.lognormvariate(8, 1.5))
            add(f"usr/{number // 10}/{number}", tarfile.REGTYPE, busybox[start : start + size])
    return path


class Engine:
    """`enter` is a prefix that runs a command where this is the default engine."""

    def __init__(self, kind: str, folder: Path, enter: list[str]) -> None:
        self.kind, self.enter, self.client = kind, enter, str(folder / "bin" / kind)

    def argv(self, *arguments: str | Path) -> list[str]:
        return [*self.enter, self.client, *map(str, arguments)]

    def save(self, root: Path, name: str) -> Path:
        saved = root.with_suffix(f".{self.kind}")
        quietly(*self.argv("import", root, name))
        quietly(*self.argv("save", "-o", saved, name))
        return saved


@contextmanager
def private_engine(kind: str, scratch: Path) -> Iterator[Engine]:
    folder = scratch / f"{scratch.name}-{kind}"
    folder.mkdir()
    with subprocess.Popen([RIG, kind, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as rig:
        if not rig.stdout or not rig.stdout.readline():
            sys.exit(f"{kind} did not start")
        holder = Path(f"/proc/{rig.pid}/task/{rig.pid}/children").read_text().split()[0]
        path = f"PATH={folder}/bin:/usr/bin:/bin:/usr/sbin"
        spaces = ["--mount", "--net", f"--pid=/proc/{holder}/ns/pid_for_children"]
        yield Engine(kind, folder, ["nsenter", f"--target={holder}", *spaces, "env", path])


def medians_there(bench: Bench, enter: list[str], rounds: int, commands: list[list[str]]) -> list[float]:
    listed = [{"argv": argv, "fds": {}} for argv in commands]
    request = {"rounds": max(3, int(rounds * bench.scale)), "pause_ms": 50, "commands": listed}
    stopwatch = [*enter, "env", "-C", str(bench.scratch / "project"), str(bench.build / "tools/bench/stopwatch")]
    return [float(x) for x in subprocess.check_output(stopwatch, input=json.dumps(request), text=True).split()]


def start_beside_engine(bench: Bench, engine: Engine, root: Path) -> str:
    """Returns the image's reference."""
    kind = engine.kind
    image = quietly(bench.cordon, "image", "import", engine.save(root, "localhost/tools"))
    ours = [bench.cordon, "run", "--image", image, *ENVELOPE]
    mount = ["-v", f"{bench.scratch}/project:/project"]
    theirs = [engine.client, "run", "--rm", *THE_SAME, *LOCKED, *mount, "localhost/tools", "true"]
    commands = [[*ours, "true"], [*ours, "--backend", kind, "true"], theirs]
    native, through, alone = medians_there(bench, engine.enter, 15, commands)
    row("cordon run --image", native)
    row(f"cordon run --backend {kind}", through)
    row(f"{kind} run", alone)
    target(f"native, faster than {kind} run", alone / native, LEAST[kind])
    target(f"--backend {kind} against {kind} run", through / alone, most=1.15)
    return image


def write_bundle(bench: Bench, root: Path, limited: bool) -> Path:
    """The same root, namespaces, workspace and limits. It has no filter, which is in its favour."""
    bundle = bench.scratch / ("limited" if limited else "bundle")
    (bundle / "rootfs").mkdir(parents=True)
    quietly("tar", "-xf", root, "-C", bundle / "rootfs")
    quietly(program("crun"), "spec", "--bundle", bundle)
    spec = json.loads((bundle / "config.json").read_text())
    spec["process"] |= {"args": ["true"], "terminal": False, "capabilities": {}, "rlimits": []}
    spec["process"]["user"] = {"uid": 65532, "gid": 65532}
    spec["mounts"] = [mount for mount in spec["mounts"] if mount["type"] not in ("cgroup", "mqueue")]
    spec["mounts"] += [{"destination": path, "type": "tmpfs", "source": "tmpfs"} for path in ("/tmp", "/root")]
    spec["mounts"] += [{"destination": "/mnt", "source": str(bench.scratch / "project"), "options": ["rbind"]}]
    names = ("pid", "network", "ipc", "uts", "mount", "cgroup")
    spec["linux"]["namespaces"] = [{"type": name} for name in names]
    limits = {
        "memory": {"limit": 2 << 30, "swap": 2 << 30},
        "cpu": {"quota": 200_000, "period": 100_000},
        "pids": {"limit": 256},
    }
    spec["linux"]["resources"] = limits if limited else {}
    (bundle / "config.json").write_text(json.dumps(spec))
    return bundle


def medians_in_vm(bench: Bench, bundle: Path, saved: Path, ours: list[str], runtime: list[str]) -> list[float]:
    prepare = f"cp -a {bundle} /var/tmp/bundle; cordon image import {saved} >&2"
    argvs = [["/usr/local/bin/cordon", *ours], [*runtime, "run", "--bundle", "/var/tmp/bundle", "bench"]]
    return bench.medians_in_vm(argvs, ["--user", "root", "--share", str(bench.scratch)], prepare)


def start_beside_runtimes(bench: Bench, image: str, root: Path) -> None:
    """crun gets no limits: it would make cgroups outside the caller's."""
    runtimes: list[tuple[str, list[str], list[str]]] = [
        ("crun run, no limits", [program("crun"), "--cgroup-manager=disabled"], []),
        ("runc run, three limits", [quietly(RIG, "unpack") + "/usr/sbin/runc"], ENVELOPE),
    ]
    for label, runtime, limits in runtimes:
        bundle = write_bundle(bench, root, bool(limits))
        theirs = [*runtime, "--root", f"{bundle}/state", "run", "--bundle", str(bundle), bench.scratch.name]
        trial = subprocess.run(theirs, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
        ours = ["run", "--image", image, *limits, "true"]
        if trial.returncode == 0:
            native, alone = medians_there(bench, [], 40, [[bench.cordon, *ours], theirs])
        else:  # crun refuses a host where cgroup v1 and v2 are both in use
            print(f"  in the emulated machine, since here it says: {trial.stderr.strip()}")
            native, alone = medians_in_vm(bench, bundle, root.with_suffix(".podman"), ours, runtime)
        row(f"{label}, no filter", alone)
        row("cordon run --image, the same", native, note=f"{alone / native:.1f}x as fast")


def median_of_fresh(bench: Bench, argv: list[str], undo: list[str]) -> float:
    times = []
    for _ in range(max(1, int(3 * bench.scale))):
        quietly(*undo)
        os.sync()
        start = time.perf_counter()
        quietly(*argv)
        times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


def imports(bench: Bench, engines: list[Engine], files: int) -> float:
    root = write_root(bench.scratch / f"{files}.tar", files)
    saved, name = engines[0].save(root, f"localhost/{files}"), f"localhost/{files}"
    packed = saved.with_suffix(".gz")
    with saved.open("rb") as plain, gzip.open(packed, "wb", 1) as sink:
        shutil.copyfileobj(plain, sink)
    tree = bench.scratch / "tree"
    clear = ["sh", "-c", f"rm -rf {tree} {bench.scratch}/data; mkdir {tree}"]
    contenders = {
        "cordon image import": ([bench.cordon, "image", "import", str(saved)], clear),
        "cordon image import, gzip": ([bench.cordon, "image", "import", str(packed)], clear),
        "tar x, unchecked, then sync": (["sh", "-c", f"tar -xf {root} -C {tree}; sync -f {tree}"], clear),
    }
    for engine in engines:
        contenders[f"{engine.kind} load"] = (engine.argv("load", "-i", saved), engine.argv("rmi", "-f", name))
    times = {label: median_of_fresh(bench, *commands) for label, commands in contenders.items()}
    for label, milliseconds in times.items():
        row(f"{files:,} files, {root.stat().st_size >> 20} MiB: {label}", milliseconds)
    return times["cordon image import"]


def fetched(module: str, function: str) -> Path:
    """The path of something that the tests fetch once."""
    script = f"import {module}; print({module}.{function}())"
    return Path(quietly("env", "-C", SUPPORT, "/usr/bin/python3", "-c", script))


@contextmanager
def registry_beside(docker: Engine, folder: Path) -> Iterator[str]:
    """On the loopback of the engine's own network."""
    host, settings = "127.0.0.1:5000", folder.with_suffix(".yml")
    storage = {"filesystem": {"rootdirectory": str(folder)}}
    settings.write_text(json.dumps({"version": 0.1, "storage": storage, "http": {"addr": host}}))
    argv = [*docker.enter[:2], "--net", str(fetched("registry", "registry_program")), "serve", str(settings)]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as registry:
        try:
            quietly(*docker.enter, "curl", "--noproxy", "*", "--retry", "9", "--retry-connrefused", host)
            yield host
        finally:
            registry.kill()


def beside_docker(label: str, ours: float, theirs: float, least: float) -> None:
    row(f"{label}: cordon", ours)
    row(f"{label}: docker", theirs)
    target(f"{label}, faster than docker", theirs / ours, least)


def writable_start(bench: Bench, docker: Engine, root: Path) -> None:
    """Leaves both with an image of 20 layers, `deep`."""
    quietly(*docker.argv("import", root, "deep"))
    for layer in range(19):
        quietly(*docker.argv("run", "--network=none", "--name=step", "deep", "sh", "-c", f"echo >/usr/{layer}"))
        quietly(*docker.argv("commit", "step", "deep"))
        quietly(*docker.argv("rm", "step"))
    quietly(*docker.argv("save", "-o", bench.scratch / "deep.tar", "deep"))
    quietly(bench.cordon, "image", "import", bench.scratch / "deep.tar")
    ours = [bench.cordon, "run", "--image", "deep", "--writable-root", "--workspace-mode", "none", "true"]
    theirs = [docker.client, "run", "--rm", "--network=none", "deep", "true"]
    native, alone = medians_there(bench, docker.enter, 15, [ours, theirs])
    beside_docker("a writable start from 20 layers", native, alone, 50)


def snapshot(bench: Bench, docker: Engine, mebibytes: int, least: float) -> None:
    """Cordon's time runs from the command's last word to the end of the run, so it has the clean-up too."""
    script = f"head -c {mebibytes}M /dev/urandom >/changed; echo written"
    ours, theirs = [], []
    for _ in range(max(1, int((9 if mebibytes == 1 else 3) * bench.scale))):
        os.sync()
        argv = [bench.cordon, "run", "--image", "deep", "--writable-root", "--workspace-mode", "none"]
        with subprocess.Popen(
            [*argv, "--save-image", "changed", "sh", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as run:
            assert run.stdout and run.stdout.readline()
            start = time.perf_counter()
        ours.append((time.perf_counter() - start) * 1000)
        quietly(bench.cordon, "image", "remove", "changed")
        os.sync()
        quietly(*docker.argv("run", "--network=none", "--name=step", "deep", "sh", "-c", script))
        start = time.perf_counter()
        quietly(*docker.argv("commit", "step", "changed"))
        theirs.append((time.perf_counter() - start) * 1000)
        quietly(*docker.argv("rm", "step"))
        quietly(*docker.argv("rmi", "changed"))
    beside_docker(f"a snapshot of {mebibytes} MiB", statistics.median(ours), statistics.median(theirs), least)


def pull_and_install(bench: Bench, docker: Engine) -> None:
    """Both pull Debian from a registry on the engine's loopback, and install packages from a folder."""
    with registry_beside(docker, bench.scratch / "registry") as host:
        name = f"{host}/debian:12"
        quietly(*docker.argv("import", fetched("debian_system", "debian_root"), name))
        quietly(*docker.argv("push", name))
        data = bench.scratch / "pulled"
        cordon = [*docker.enter, f"XDG_DATA_HOME={data}", bench.cordon]
        pull = [*cordon, "image", "pull", "--plain-http", name]
        ours = median_of_fresh(bench, pull, ["rm", "-rf", str(data)])
        beside_docker("a pull", ours, median_of_fresh(bench, docker.argv("pull", name), docker.argv("rmi", name)), 2)
    debs, install = fetched("debian_system", "package_archive"), ["sh", "-c", "apt-get install -y /debs/*.deb"]
    run = [*cordon, "run", "--image", name, "--writable-root", "--workspace-mode", "none", "--read-at", str(debs)]
    theirs = docker.argv("run", "--rm", "--network=none", "-v", f"{debs}:/debs:ro", name, *install)
    ours = median_of_fresh(bench, [*run, "/debs", *install], ["true"])
    beside_docker("installing 8 packages", ours, median_of_fresh(bench, theirs, ["true"]), 1)


def changes_beside_docker(bench: Bench, docker: Engine) -> None:
    pull_and_install(bench, docker)  # first, while Docker has none of those layers
    writable_start(bench, docker, fetched("debian_system", "debian_root"))
    snapshot(bench, docker, 1, 5)
    snapshot(bench, docker, 500, 2)


def main(bench: Bench) -> None:
    if os.geteuid() != 0:
        print("  skipped: an engine needs root")
        return
    bench.repository("project")
    root = write_root(bench.scratch / "root.tar")
    os.environ["XDG_DATA_HOME"] = str(bench.scratch / "data")
    try:
        with private_engine("docker", bench.scratch) as docker, private_engine("podman", bench.scratch) as podman:
            start_beside_engine(bench, docker, root)
            start_beside_runtimes(bench, start_beside_engine(bench, podman, root), root)
            small, large = (imports(bench, [docker, podman], files) for files in FILE_COUNTS)
            target("ten times the import", large / small, most=12)
            changes_beside_docker(bench, docker)
    finally:
        del os.environ["XDG_DATA_HOME"]
