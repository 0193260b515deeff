"""`cordon doctor --backend`, against a private engine."""

import json

import pytest
from engines import private_engine


@pytest.mark.root_only
@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_doctor_tries_an_engine_and_names_what_is_wrong(box, kind):
    def doctor(options):
        done = box.host(*engine.enter(), box.program, "doctor", "--json", *options, env={"PATH": engine.path}, timeout=600)
        return done.returncode, {found["id"]: found for found in json.loads(done.stdout)["mechanisms"]}

    with private_engine(kind) as engine:
        status, found = doctor(engine.options())
        assert status == 0 and len(found) == 7 and [one for one in found.values() if not one["works"]] == []
        status, found = doctor(engine.options("example.test/absent@sha256:" + "0" * 64))
        assert status == 1 and list(found) == [kind] and "pull" in found[kind]["fix"]
        assert engine.containers() == []
