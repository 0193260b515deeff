"""Container images, written by hand in each format that Cordon imports."""

import gzip
import hashlib
import io
import json
import platform
import subprocess
import tarfile
from pathlib import Path

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
OCI = "application/vnd.oci.image."


def digest(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def entry(name, content=b"", kind=tarfile.REGTYPE, to="", mode=0o755):
    info = tarfile.TarInfo(name)
    content = content if isinstance(content, bytes) else content.encode()
    info.type, info.linkname, info.mode, info.size, info.mtime = kind, to, mode, len(content), 10**9
    return info, content


def folder(name, mode=0o755):
    return entry(name, kind=tarfile.DIRTYPE, mode=mode)


def symlink(name, to):
    return entry(name, kind=tarfile.SYMTYPE, to=str(to))


def hard_link(name, to):
    return entry(name, kind=tarfile.LNKTYPE, to=str(to))


def tar(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for info, content in entries:
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def busybox_layer():
    applets = subprocess.check_output(["/bin/busybox", "--list"], text=True).split()
    return tar(
        *(folder(name) for name in ("bin", "etc", "usr")),
        symlink("usr/bin", "../bin"),
        entry("bin/busybox", Path("/bin/busybox").read_bytes()),
        *(symlink(f"bin/{name}", "busybox") for name in applets if name != "busybox"),
        entry("etc/passwd", "root:x:0:0::/root:/bin/sh\n", mode=0o644),
    )


class Image:
    """`settings` are those of the image's configuration, such as Env and Volumes."""

    def __init__(self, *layers, name="example.test/tools", architecture=ARCHITECTURE, **settings):
        self.name, self.layers = name, layers
        rootfs = {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}
        config = {"architecture": architecture, "os": "linux", "config": settings, "rootfs": rootfs}
        self.config = json.dumps(config).encode()
        self.platform = {"architecture": architecture, "os": "linux"}
        self.reference = f"{name}@{digest(self.config)}"  # as `docker save` pins it

    def saved(self):
        """The members of a `docker save` archive."""
        layers = {f"{digest(layer)[7:]}/layer.tar": layer for layer in self.layers}
        config = digest(self.config)[7:] + ".json"
        names = [f"{digest(layer)[7:]}/layer.tar" for layer in self.layers]
        manifest = [{"Config": config, "RepoTags": [f"{self.name}:latest"], "Layers": names}]
        return {**layers, config: self.config, "manifest.json": json.dumps(manifest).encode()}

    def add_manifest(self, files, compress=gzip.compress, kind="layer.v1.tar+gzip"):
        """Adds its blobs to the files of an OCI layout, and returns the manifest's descriptor."""
        manifest = {
            "schemaVersion": 2,
            "mediaType": OCI + "manifest.v1+json",
            "config": add_blob(files, "config.v1+json", self.config),
            "layers": [add_blob(files, kind, compress(x)) for x in self.layers],
        }
        descriptor = add_blob(files, "manifest.v1+json", json.dumps(manifest).encode())
        return {**descriptor, "platform": self.platform}

    def layout(self, **options):
        """The files of an OCI layout, and the reference that pins its manifest."""
        files = {}
        return finish_layout(files, self.add_manifest(files, **options), self.name)


def add_blob(files, kind, data):
    files["blobs/" + digest(data).replace(":", "/")] = data
    return {"mediaType": OCI + kind, "digest": digest(data), "size": len(data)}


def finish_layout(files, descriptor, name):
    named = {**descriptor, "annotations": {"org.opencontainers.image.ref.name": f"{name}:latest"}}
    files["oci-layout"] = b'{"imageLayoutVersion": "1.0.0"}'
    files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [named]}).encode()
    return files, f"{name}@{descriptor['digest']}"


def archive(files):
    return tar(*(entry(name, content, mode=0o644) for name, content in files.items()))


def try_import(box, files, *options):
    file = box.write(box.outside / "image.tar", files if isinstance(files, bytes) else archive(files))
    return box.cordon("image", "import", *options, file)


def store(box):
    return box.home / ".local/share/cordon/images/v1"


def listed(box):
    return box.cordon("image", "list", "--quiet").stdout.split()


def image_command(box, *words, **options):
    """The output of a `cordon image` command that has to succeed."""
    done = box.cordon("image", *words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def members(data):
    """The files of a tar, by name."""
    with tarfile.open(fileobj=io.BytesIO(data)) as read:
        return {info.name: read.extractfile(info).read() for info in read if info.isfile()}


def exported_layers(box, reference):
    """The tars of a stored image's layers, the bottom one first."""
    files = members(box.cordon("image", "export", reference, "-", text=False).stdout)
    assert all(digest(data)[7:] == name[-64:] for name, data in files.items() if name.startswith("blobs/"))
    return [files[name] for name in json.loads(files["manifest.json"])[0]["Layers"]]


def write_first_format(box):
    """An image as the first release stored it. Returns its reference and its folder."""
    name, pin = "1" * 64, "2" * 64
    unpacked = store(box) / "unpacked" / name
    box.write(unpacked / "settings.json", '{"Env": ["A=b"]}')
    box.write(unpacked / "references", f"old@sha256:{pin}\n")
    box.host_sh(f"mkdir {unpacked}/rootfs {store(box)}/digests && tar -xC {unpacked}/rootfs", input=busybox_layer(), text=False)
    for digits in (name, pin):
        (store(box) / "digests" / digits).symlink_to(f"../unpacked/{name}")
    return f"old@sha256:{pin}", unpacked
