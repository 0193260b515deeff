"""Debian's docker-registry, on loopback."""

import json
import re
import subprocess
import urllib.request
from contextlib import contextmanager

from downloads import cached
from harness import ended, wait_until


def registry_program():
    """It is only unpacked, since the package would start a service."""

    def make(folder):
        folder.mkdir()
        subprocess.run(["bash", "-ec", "apt-get -qq download docker-registry; dpkg-deb -x *.deb ."], cwd=folder, check=True, capture_output=True)

    return cached("docker-registry", make) / "usr/bin/docker-registry"


class Registry:
    def __init__(self, log):
        self.log = log
        self.host = wait_until(lambda: re.search(r"listening on ([\d.:]+)", log.read_text()))[1]
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(self, method, url, data=b"", kind="application/octet-stream"):
        with self.opener.open(urllib.request.Request(url, data, {"Content-Type": kind}, method=method)) as reply:
            return reply.headers

    def push(self, name, tag, files, descriptor):
        """Takes the files of an OCI layout. Returns the tagged reference."""
        base = f"http://{self.host}/v2/{name}"

        def content(one):
            return files["blobs/" + one["digest"].replace(":", "/")]

        document = json.loads(content(descriptor))
        for manifest in document.get("manifests", []):
            self.push(name, manifest["digest"], files, manifest)
        for blob in [document["config"], *document["layers"]] if "config" in document else []:
            self.send("PUT", self.send("POST", f"{base}/blobs/uploads/")["Location"] + f"&digest={blob['digest']}", content(blob))
        self.send("PUT", f"{base}/manifests/{tag}", content(descriptor), descriptor["mediaType"])
        return f"{self.host}/{name}:{tag}"

    def push_image(self, name, tag, image, **options):
        files = {}
        return self.push(name, tag, files, image.add_manifest(files, **options))

    def fetches_of(self, digest):
        return len(re.findall(rf'"GET /v2/\S+/blobs/{digest} ', self.log.read_text()))


@contextmanager
def local_registry(folder, prefix=()):
    """`prefix` is a command that runs it elsewhere, such as in another network."""
    settings = {"version": 0.1, "storage": {"filesystem": {"rootdirectory": str(folder / "data")}}, "http": {"addr": "127.0.0.1:0"}}
    (folder / "settings.yml").write_text(json.dumps(settings))
    with open(folder / "log", "w") as log, ended(subprocess.Popen([*prefix, registry_program(), "serve", folder / "settings.yml"], stdout=log, stderr=log)):
        yield Registry(folder / "log")
