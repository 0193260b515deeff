"""What the tests of the docker and podman backends share. A module gets one engine of each kind."""

import pytest
from engines import private_engine
from harness import IS_ROOT, ORDINARY_UID, require
from images import archive

HOG = "tail /dev/zero"


@pytest.fixture(
    scope="module",
    params=[pytest.param(kind, marks=pytest.mark.xdist_group(kind)) for kind in ("docker", "podman")],
)
def engine(request):
    require(IS_ROOT, "root, to start an engine")
    with private_engine(request.param) as started:
        started.admit(ORDINARY_UID)
        yield started


@pytest.fixture
def there(box, engine):
    """The options for a run on the engine. No container may be left afterwards."""
    box.env["PATH"] = engine.path
    yield engine.options()
    assert engine.containers() == []


@pytest.fixture
def here(limited_box, engine):
    """The options for a native run of the same image."""
    file = limited_box.write(limited_box.outside / "image.tar", archive(engine.busybox.saved()))
    return ["--image", limited_box.cordon("image", "import", file).stdout.strip()]


def fake_client(box, engine, script):
    """A client that passes its arguments through `script`, where `real` is the engine's own."""
    text = f'#!/bin/bash\nreal() {{ {engine.folder}/bin/{engine.kind} "$@"; }}\n{script}\nreal "$@"\n'
    client = box.write(box.outside / "bin" / engine.kind, text, mode=0o755)
    return {"PATH": f"{client.parent}:{engine.path}"}
