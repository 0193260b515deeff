"""Packages for the lab's registries."""

import base64
import hashlib
import io
import json
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

from harness import require


def tarball(folder, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"{folder}/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


def publish_npm_package(www, name, source, origin):
    """The folder `www` is served at `origin`, and the registry at `origin`/npm/."""
    manifest = {"name": name, "version": "1.0.0"}
    packed = tarball("package", {"package.json": json.dumps(manifest), "index.js": source})
    digest = base64.b64encode(hashlib.sha512(packed).digest()).decode()
    manifest["dist"] = {"tarball": f"{origin}/npm/{name}.tgz", "integrity": f"sha512-{digest}"}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    (www / "npm").mkdir(exist_ok=True)
    (www / "npm" / name).write_text(json.dumps(listing))
    (www / "npm" / f"{name}.tgz").write_bytes(packed)


def publish_wheel(www, name, source):
    folder = www / "simple" / name
    folder.mkdir(parents=True, exist_ok=True)
    file = f"{name}-1-py3-none-any.whl"
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="{file}">{file}</a>')
    with zipfile.ZipFile(folder / file, "w") as wheel:
        wheel.writestr(f"{name}.py", source)
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")


def copy_cargo(box):
    """An ordinary user cannot reach root's toolchain, and fetching needs only these parts of it."""
    require(shutil.which("rustc"), "Rust")
    toolchain = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip())
    own = box.outside / "rust"
    (own / "lib").mkdir(parents=True)
    (own / "bin").mkdir()
    subprocess.run(["cp", "-a", toolchain / "bin/cargo", toolchain / "bin/rustc", own / "bin"], check=True)
    subprocess.run(["cp", "-a", *toolchain.glob("lib/*.so*"), own / "lib"], check=True)
    return own


def publish_crate(box, www, origin, needs_token=False):
    """The workspace gets a project `app`, which needs the crate from the registry `lab`."""
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    crate = tarball("greeting-1.0.0", {"Cargo.toml": manifest.format("greeting"), "src/lib.rs": "// from cargo"})
    entry = {"name": "greeting", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(crate).hexdigest()}
    (www / "crates/gr/ee").mkdir(parents=True, exist_ok=True)
    (www / "crates/gr/ee/greeting").write_text(json.dumps(entry))
    (www / "crates/greeting.crate").write_bytes(crate)
    (www / "crates/config.json").write_text(json.dumps({"dl": origin + "/crates/{crate}.crate", "auth-required": needs_token}))
    box.write("app/Cargo.toml", manifest.format("app") + '[dependencies]\ngreeting = {version = "1", registry = "lab"}\n')
    box.write("app/src/lib.rs")
