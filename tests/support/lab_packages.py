"""Packages for the lab's registries."""

import base64
import hashlib
import io
import json
import tarfile


def tarball(folder, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def publish_npm_package(lab, name, source, origin):
    """The registry is at `origin`/npm/."""
    manifest = {"name": name, "version": "1.0.0"}
    packed = tarball("package", {"package.json": json.dumps(manifest), "index.js": source})
    digest = base64.b64encode(hashlib.sha512(packed).digest()).decode()
    manifest["dist"] = {"tarball": f"{origin}/npm/{name}.tgz", "integrity": f"sha512-{digest}"}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    (lab.www / "npm").mkdir(exist_ok=True)
    (lab.www / "npm" / name).write_text(json.dumps(listing))
    (lab.www / "npm" / f"{name}.tgz").write_bytes(packed)
