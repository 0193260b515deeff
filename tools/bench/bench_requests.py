"""The relay with a rule and a secret, beside Debian's mitmproxy and beside the relay without them.

It needs Debian's mitmproxy, nginx-light and nghttp2-client. It runs in a network namespace of its own.
"""

import base64
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

from harness import Bench, Command, program, row, target

HOST, ADDRESS = "registry.npmjs.org", "192.88.99.1"  # public by the rules, and assigned to nobody
PEER_PORT = 8443
LARGE = 256 << 20
PACKAGES = ["express@4.21.2", "eslint@8.57.1", "typescript@5.6.3", "lodash@4.17.21", "webpack@5.97.1"]
NGINX = """daemon off; master_process off; user root; pid nginx.pid; error_log stderr crit; events {}
http {
  access_log off; keepalive_requests 1000000; ssl_protocols TLSv1.3;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server { listen 443 ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem; root www; }
}"""


def fetch_project() -> Path:
    """A project with a lockfile, and npm's cache with its packages."""
    folder = Path.home() / ".cache/cordon-dev/npm-project"
    if not (folder / "package-lock.json").exists():
        install = [program("npm"), "install", "--silent", "--ignore-scripts", "--no-audit", *PACKAGES]
        subprocess.run([*install, "--prefix", folder, "--cache", folder / "cache"], check=True)
    return folder


def make_site(scratch: Path, fetched: Path, project: Path) -> int:
    """Returns the number of packages."""
    www = scratch / "www"
    www.mkdir()
    (www / "small").write_bytes(os.urandom(1024))
    (www / "large").write_bytes(os.urandom(1 << 20) * (LARGE >> 20))
    lock = json.loads((fetched / "package-lock.json").read_text())
    packages = [one for one in lock["packages"].values() if "integrity" in one]
    for package in packages:
        digest = base64.b64decode(package["integrity"].removeprefix("sha512-")).hex()
        cached = fetched / "cache/_cacache/content-v2/sha512" / digest[:2] / digest[2:4] / digest[4:]
        shutil.copy(cached, www / f"{digest}.tgz")
        package["resolved"] = f"https://{HOST}/{digest}.tgz"
    (project / "package-lock.json").write_text(json.dumps(lock))
    shutil.copy(fetched / "package.json", project)
    (scratch / "nginx.conf").write_text(NGINX)
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench -keyout key.pem"
    request += f" -out cert.pem -addext subjectAltName=DNS:{HOST}"
    subprocess.run(request.split(), cwd=scratch, check=True, capture_output=True)
    return len(packages)


def make_network(scratch: Path) -> None:
    commands = f"link set lo up\naddress add {ADDRESS} dev lo\n"
    subprocess.run([program("ip"), "-batch", "-"], input=commands, text=True, check=True)
    (scratch / "hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {HOST}\n")
    subprocess.run(["mount", "--bind", scratch / "hosts", "/etc/hosts"], check=True)


def serve(stack: ExitStack, port: int, command: list[str]) -> None:
    server = stack.enter_context(subprocess.Popen(command))
    stack.callback(server.kill)
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex((ADDRESS, port)) == 0:
                return
        time.sleep(0.1)
    sys.exit(f"{command[0]} did not start")


def load_rate(options: list[str], file: str, requests: int, unit: float) -> Callable[[list[str], int], float]:
    """h2load times itself, so no start counts."""

    def rate(sandbox: list[str], port: int) -> float:
        header = "authorization: Bearer cordon-TOKEN-placeholder"
        command = [program("h2load"), *options, "-n", str(requests), "-H", header, f"https://{HOST}:{port}/{file}"]
        report = subprocess.check_output([*sandbox, *command], text=True)
        taken = re.search(r"finished in ([\d.]+)(m?)s", report)
        assert taken and f"status codes: {requests} 2xx" in report and " 0 failed" in report, report
        assert ("Application protocol: h2" in report) == ("--h1" not in options), report
        return requests * unit / (float(taken[1]) / (1000 if taken[2] else 1))

    return rate


def compare_traffic(bench: Bench, cordon: list[str]) -> None:
    ways: dict[str, tuple[list[str], int]] = {"direct": ([], 443), "cordon": (cordon, 443), "mitmproxy": ([], PEER_PORT)}
    for label, measure_rate, unit, least in (
        ("HTTP/1.1 requests", load_rate(["--h1", "-c8"], "small", 4000, 1e-3), "k/s", 10),
        ("HTTP/2 requests", load_rate(["-c2", "-m10"], "small", 4000, 1e-3), "k/s", 10),
        ("HTTP/1.1 download", load_rate(["--h1"], "large", 2, LARGE / 1e9), "GB/s", 5),
        ("HTTP/2 download", load_rate([], "large", 2, LARGE / 1e9), "GB/s", 5),
    ):
        rounds = [[measure_rate(*way) for way in ways.values()] for _ in range(max(1, int(3 * bench.scale)))]
        rates = {name: statistics.median(r[i] for r in rounds) for i, name in enumerate(ways)}
        for name, rate in rates.items():
            row(f"{label}: {name}", rate, unit)
        target("  cordon / mitmproxy", rates["cordon"] / rates["mitmproxy"], least=least)


def measure(bench: Bench, fetched: Path) -> None:
    scratch, project = bench.scratch, bench.repository("project")
    make_network(scratch)
    packages = make_site(scratch, fetched, project)
    os.chdir(project)
    certificate, token = str(scratch / "cert.pem"), "npm_" + os.urandom(18).hex()
    os.environ.update(SSL_CERT_FILE=certificate, NODE_EXTRA_CA_CERTS=certificate, TOKEN=token)
    plain = [bench.cordon, "run", "--allow", HOST]
    reading = [bench.cordon, "run", "--policy", "npm", "--secret-for", HOST, "TOKEN"]

    row("load of the machine", os.getloadavg()[0], "")
    times = bench.medians({"plain": Command([*plain, "true"]), "reading": Command([*reading, "true"])}, 60, project, 30)
    row("start: --allow", times["plain"])
    row("start: with rules and a secret", times["reading"])
    target("  added", times["reading"] - times["plain"], least=-100, most=2, unit="ms")

    # As a reverse proxy that streams, mitmproxy has the least to do.
    peer = [program("mitmdump"), "-q", "-p", str(PEER_PORT), "--mode", f"reverse:https://{HOST}"]
    peer += ["--modify-headers", f"/~q/authorization/Bearer {token}"]
    settings = [f"confdir={scratch}/peer", f"ssl_verify_upstream_trusted_ca={certificate}", "stream_large_bodies=1m"]
    # Without these it refuses the namespace's address, and offers no HTTP/2.
    for setting in (*settings, "block_global=false", "connection_strategy=lazy"):
        peer += ["--set", setting]
    with ExitStack() as stack:
        serve(stack, 443, [program("nginx"), "-p", str(scratch), "-e", "stderr", "-c", "nginx.conf"])
        serve(stack, PEER_PORT, peer)
        compare_traffic(bench, reading)
        # These two options beat the user's own settings.
        install = ["sh", "-c", f'npm ci --loglevel=error --ignore-scripts --no-audit --registry https://{HOST} --cafile "$SSL_CERT_FILE" >/dev/null']
        times = bench.medians({"plain": Command([*plain, *install]), "reading": Command([*reading, *install])}, 7, project)
        row(f"npm ci of {packages} packages: --allow", times["plain"])
        row(f"npm ci of {packages} packages: with rules and a secret", times["reading"])
        target("  longer by", 100 * (times["reading"] / times["plain"] - 1), least=-100, most=10, unit="%")


def main(bench: Bench) -> None:
    unshare = [program("unshare"), "--net", "--mount", *(["-r"] if os.geteuid() else [])]
    arguments = [str(bench.build), str(bench.scratch), str(bench.scale), str(fetch_project())]
    subprocess.run([*unshare, sys.executable, __file__, *arguments], check=True)


if __name__ == "__main__":
    measure(Bench(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3])), Path(sys.argv[4]))
