"""The command cannot leave a receipt of its own making where --receipt points."""

import json

import pytest

FORGE = "echo forged > out/r.json"
TRICKS = {
    "written": FORGE,
    "closed": f"{FORGE}; chmod 555 out",
    "closed-above": f"{FORGE}; chmod 0 .",
    "folder": "rm out/r.json; mkdir -p out/r.json/more",
    "moved": f"mv out old && mkdir out; {FORGE}; chmod 555 out",
    "linked": f"mv out old && ln -s ../outside out; {FORGE}; chmod 555 .",
}


@pytest.mark.parametrize("backend", ["native", "landlock"])
@pytest.mark.parametrize("place", ["folder", "symlink"])
def test_a_receipt_in_the_workspace_cannot_be_forged(box, backend, place):
    for name, trick in TRICKS.items():
        project = box.write(box.top / name / "kept").parent
        box.host_sh("mkdir out" if place == "folder" else "mkdir real && ln -s real out", cwd=project)
        options = ["--backend", backend, "--write", box.outside, "--receipt", "out/r.json"]
        done = box.cordon("run", *options, "--", "sh", "-c", f"{trick}; exit 3", cwd=project)
        assert done.returncode == 3, (name, done.stderr)
        assert json.loads((project / "out/r.json").read_text())["outcome"]["code"] == 3, name


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_nor_can_one_behind_a_symlink_in_a_grant(box, backend):
    real = box.write(box.top / "real/kept").parent
    box.host_sh(f"ln -s {real} out", cwd=box.outside)
    options = ["--backend", backend, "--write", box.outside, "--receipt", box.outside / "out/r.json"]
    done = box.cordon("run", *options, "--", "sh", "-c", f"cd {box.outside}; rm out; mkdir out; {FORGE}; exit 3")
    assert done.returncode == json.loads((box.outside / "out/r.json").read_text())["outcome"]["code"] == 3
