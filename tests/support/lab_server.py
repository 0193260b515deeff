"""The servers of the lab. It runs in new network and mount namespaces: see lab.py."""

import base64
import hashlib
import http.server
import json
import select
import socket
import socketserver
import ssl
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import quote

from lab import ADDRESSES, BANNER, ECHO, HOSTS, ONLY_IN_DNS, PROXY, PUBLIC, RESET, SINK, SLOW_SINK, SOURCE, STUCK

FOLDER = Path(sys.argv[1])
OWN_WEB, MORE_NAMES = sys.argv[2:3] == ["--own-web"], sys.argv[3:]


def note(kind, **fields):
    with open(FOLDER / "events", "a") as log:
        log.write(json.dumps({"kind": kind, **fields}) + "\n")


class Server(socketserver.ThreadingTCPServer):
    address_family = socket.AF_INET6
    daemon_threads = True
    request_queue_size = 2048

    def handle_error(self, request, client_address):
        """Clients are cut off on purpose."""


class Web(http.server.SimpleHTTPRequestHandler):
    """Serves the lab's files. /hello names the host that was asked for, and a POST its digest."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, *arguments):
        super().__init__(*arguments, directory=FOLDER / "www")

    def log_message(self, *arguments):
        pass

    def parse_request(self):
        parsed = super().parse_request()
        if parsed:
            note("http", path=self.path, headers={k.lower(): v for k, v in self.headers.items()})
        return parsed

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        if self.path.startswith("/hello"):
            self.answer(f"hello from {self.headers['Host']}\n")
        elif self.path == "/upgrade":
            self.send_response(101)
            self.end_headers()
            copy(self.connection, self.connection)
        else:
            super().do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"]:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
            if size == 0:
                break
        self.answer(hashlib.sha256(body).hexdigest())


def secure_web(client, *arguments):
    Web(TLS.wrap_socket(client, server_side=True), *arguments)


def copy(source, destination):
    while data := source.recv(1 << 16):
        destination.sendall(data)
    destination.shutdown(socket.SHUT_WR)


def sink(client, *_):
    data = client.makefile("rb").read()
    note("sink", size=len(data), digest=hashlib.sha256(data).hexdigest())


def slow_sink(client, *_):
    """For seven seconds it takes too little to wake a sender."""
    size = 0
    for _ in range(7):
        time.sleep(1)
        size += len(client.recv(128 << 10, socket.MSG_WAITALL))
    note("sink", size=size + len(client.makefile("rb").read()))


def stuck(client, *_):
    """Reads nothing, and notes a reset."""
    watch = select.poll()
    watch.register(client, select.POLLERR)
    if watch.poll(60_000):
        note("reset")


def source(client, *_):
    while True:
        client.sendall(bytes(1 << 16))


def reset(client, *_):
    client.recv(1)
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def proxy(client, *_):
    """Like an office's proxy: it wants a password, and tunnels to anything but port 80."""
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := client.recv(1)):
        head += byte
    method, target, _ = head.decode().split("\r\n")[0].split()
    note("proxy", method=method, target=target)
    if b"Proxy-Authorization: Basic " + base64.b64encode(b"me:p@ss") not in head:
        client.sendall(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n")
    elif method == "TRACE":
        page = head + quote(head).encode()  # Squid's error pages have the second
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(page), page))
    elif method != "CONNECT":
        client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nforwarded")
    elif target.endswith(":80"):
        client.sendall(b"HTTP/1.1 403 No\r\n\r\n")
    else:
        with socket.create_connection((PUBLIC, int(target.split(":")[1]))) as server:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(client, server), daemon=True).start()
            copy(server, client)


def udp_name_server(datagram, client, _):
    query, listener = datagram
    if reply := dns_reply(query, 512):
        listener.sendto(reply, client)


def tcp_name_server(client, *_):
    while size := client.recv(2, socket.MSG_WAITALL):
        reply = dns_reply(client.recv(int.from_bytes(size, "big"), socket.MSG_WAITALL), 65535)
        client.sendall(struct.pack("!H", len(reply)) + reply)


def dns_reply(query, room):
    """A name that starts with "large." has 300 TXT records."""
    labels, at = [], 12
    while query[at]:
        labels.append(query[at + 1 : at + 1 + query[at]].decode())
        at += 1 + query[at]
    name = ".".join(labels)
    note("dns", name=name)
    if name.startswith("silent."):
        return b""
    known = name.endswith(ONLY_IN_DNS)
    kind = query[at + 2]
    own_address = socket.inet_aton(PUBLIC)
    target = b"\2db\4zone\4test\0"
    data = {1: own_address, 15: b"\0\5" + target, 16: b"\5a=one", 33: struct.pack("!3H", 0, 0, ECHO) + target}
    answers = [record(b"\xc0\x0c", kind, data[kind])] if known and kind in data else []
    if name.startswith("large.") and kind == 16:
        answers = [record(b"\xc0\x0c", kind, b"\x28%040d" % number) for number in range(300)]
    extra = [record(target, 1, own_address)] if answers and kind != 1 else []
    header = struct.pack("!5H", 0x8180 if known else 0x8183, 1, len(answers), 0, len(extra))
    reply = query[:2] + header + query[12 : at + 5] + b"".join(answers + extra)
    return reply if len(reply) <= room else query[:2] + struct.pack("!5H", 0x8380, 1, 0, 0, 0) + query[12 : at + 5]


def record(name, kind, data):
    return name + struct.pack("!HHIH", kind, 1, 60, len(data)) + data


def set_up_namespaces():
    commands = ["link set lo up"]
    commands += [f"address add {a} dev lo" + (" nodad" if ":" in a else "") for a in ADDRESSES]
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
    hosts = "".join(f"{address} {name}\n" for name, listed in HOSTS.items() for address in listed)
    hosts += "".join(f"{PUBLIC} {name}\n" for name in MORE_NAMES)
    for name, text in (("hosts", hosts), ("resolv.conf", "nameserver 127.0.0.1\n")):
        (FOLDER / name).write_text(text)
        subprocess.run(["mount", "--bind", FOLDER / name, f"/etc/{name}"], check=True)


set_up_namespaces()
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain(FOLDER / "cert.pem", FOLDER / "key.pem")
HANDLERS = {
    53: tcp_name_server,
    80: Web,
    8080: Web,
    443: secure_web,
    ECHO: lambda client, *_: copy(client, client),
    BANNER: lambda client, *_: client.sendall(b"220 ready\n"),
    SINK: sink,
    SLOW_SINK: slow_sink,
    STUCK: stuck,
    SOURCE: source,
    RESET: reset,
    PROXY: proxy,
}
servers = [Server(("::", port), handler) for port, handler in HANDLERS.items() if not (OWN_WEB and port in (80, 443))]
servers.append(socketserver.UDPServer(("0.0.0.0", 53), udp_name_server))
servers.append(socketserver.UDPServer((PUBLIC, ECHO), lambda got, to, _: got[1].sendto(got[0], to)))
for server in servers:
    threading.Thread(target=server.serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
