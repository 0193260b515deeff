"""The relay, beside a direct connection and npm's @anthropic-ai/sandbox-runtime.

It runs in a network namespace of its own, so no packet leaves the machine.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Callable

from harness import Bench, Command, program, row, target

PEER = "@anthropic-ai/sandbox-runtime@0.0.84"
HOST, ADDRESS = "bench.test", "192.88.99.1"  # public by the rules, and assigned to nobody
REQUESTS = 1000
Rate = Callable[[list[str], bool], float]


def install_peer() -> list[str]:
    cache = Path.home() / ".cache/cordon-dev"
    node, script = cache / "node22/bin/node", cache / "srt/node_modules/.bin/srt"
    if not node.exists():
        create = [program("micromamba"), "create", "-qy", "-c", "conda-forge", "nodejs=22"]
        subprocess.run([*create, "-p", node.parents[1]], check=True)
    if not script.exists():
        install = [program("npm"), "install", "--silent", "--ignore-scripts", PEER]
        subprocess.run([*install, "--prefix", cache / "srt"], check=True)
    return [str(node), str(script)]


def make_network(scratch: Path) -> None:
    commands = f"link set lo up\naddress add {ADDRESS} dev lo\n"
    subprocess.run([program("ip"), "-batch", "-"], input=commands, text=True, check=True)
    (scratch / "hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {HOST}\n")
    subprocess.run(["mount", "--bind", scratch / "hosts", "/etc/hosts"], check=True)


def traffic_rate(job: str, clients: int) -> Rate:
    def rate(sandbox: list[str], by_proxy: bool) -> float:
        command = ["./traffic", job, HOST, str(clients), "proxy" if by_proxy else "direct"]
        return float(subprocess.check_output([*sandbox, *command]))

    return rate


def curl_rate(sandbox: list[str], by_proxy: bool) -> float:
    """Timed inside, so that the sandbox's start does not count."""
    way = '-x "$https_proxy"' if by_proxy else f"--noproxy {HOST}"
    curl = f"curl -fsS {way} 'http://{HOST}:8080/[1-{REQUESTS}]'"
    Path("timed.sh").write_text(f"set -e; date +%s.%N; {curl} >/dev/null; date +%s.%N\n")
    start, end = map(float, subprocess.check_output([*sandbox, "sh", "timed.sh"]).split())
    return REQUESTS / (end - start)


def compare_traffic(bench: Bench, cordon: list[str], peer: list[str]) -> None:
    ways: dict[str, tuple[list[str], bool]] = {
        "direct": ([], False),
        "cordon": (cordon, False),
        "cordon as proxy": (cordon, True),
        "sandbox-runtime": (peer, True),
    }
    for label, measure_rate, scale, unit in (
        ("download", traffic_rate("download", 1), 1e9, "GB/s"),
        ("upload", traffic_rate("upload", 1), 1e9, "GB/s"),
        ("connections by curl", curl_rate, 1e3, "k/s"),
        ("bare connections, 1 client", traffic_rate("connect", 1), 1e3, "k/s"),
        ("bare connections, 4 clients", traffic_rate("connect", 4), 1e3, "k/s"),
    ):
        rounds = [[measure_rate(*way) for way in ways.values()] for _ in range(max(1, int(3 * bench.scale)))]
        rates = {name: statistics.median(r[i] for r in rounds) for i, name in enumerate(ways)}
        for name, rate in rates.items():
            row(f"{label}: {name}", rate / scale, unit)
        for name in ("cordon", "cordon as proxy"):
            target(f"  {name} / direct", 100 * rates[name] / rates["direct"], least=50, unit="%")
            target(f"  {name} / sandbox-runtime", rates[name] / rates["sandbox-runtime"], least=5)


def time_services(bench: Bench) -> None:
    verify = [bench.cordon, "verify", "--memory=none", "--cpus=none", "--pids=none"]
    commands = {}
    for count in (0, 1, 10):
        folder = bench.repository(f"services{count}")
        server = "exec busybox httpd -f -p 8000"
        services = [{"name": f"web{number}", "run": server, "port": 8000} for number in range(count)]
        checks = {"stages": [{"name": "test", "run": "true"}], "services": services}
        (folder / "cordon.json").write_text(json.dumps(checks))
        commands[f"verify, {count} services"] = Command([*verify, f"--workspace={folder}"], {2: "/dev/null"})
    for name, time in bench.medians(commands, 5, bench.scratch).items():
        row(name, time)


def measure(bench: Bench, peer: list[str]) -> None:
    make_network(bench.scratch)
    folder = bench.repository("project")
    os.chdir(folder)
    traffic = shutil.copy(bench.build / "tools/bench/traffic", folder)
    settings = {
        # It wants an address of the machine itself to be listed too.
        "network": {"allowedDomains": [HOST, f"{ADDRESS}:8080"], "deniedDomains": []},
        "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []},
    }
    (bench.scratch / "peer.json").write_text(json.dumps(settings))
    peer = [*peer, "--settings", str(bench.scratch / "peer.json")]
    cordon = [bench.cordon, "run", "--allow", f"{HOST}:8080"]

    many = {"network": {"allow": [f"host{number}.test" for number in range(10_000)]}}
    (bench.scratch / "many.json").write_text(json.dumps(many))
    starts = {
        "no network": cordon[:2],
        "cordon": cordon,
        "cordon, 10,000 hosts": [*cordon[:2], "--policy", str(bench.scratch / "many.json")],
        "sandbox-runtime": peer,
    }
    times = bench.medians({name: Command([*c, "true"]) for name, c in starts.items()}, 15, folder, 30)
    for name, time in times.items():
        row(f"start: {name}", time)
    target("  sandbox-runtime / cordon", times["sandbox-runtime"] / times["cordon"], least=50)

    with subprocess.Popen([traffic, "serve", ADDRESS], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline()
            compare_traffic(bench, cordon, peer)
        finally:
            server.kill()


def main(bench: Bench) -> None:
    unshare = [program("unshare"), "--net", "--mount", *(["-r"] if os.geteuid() else [])]
    arguments = [str(bench.build), str(bench.scratch), str(bench.scale), *install_peer()]
    subprocess.run([*unshare, sys.executable, __file__, *arguments], check=True)
    time_services(bench)


if __name__ == "__main__":
    measure(Bench(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3])), sys.argv[4:])
