"""`cordon diff` and the requests of `cordon batch` take bounded memory."""

import json
import os
import random

import pytest
from verifying import clone, keep, snapshot

pytestmark = pytest.mark.user_only
MOST_KIB = 100 << 10
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"""


def peak_of(box, *arguments, **options):
    """Runs cordon, and gives the most memory that it or a child that it waited for had, in KiB."""
    done = box.host("python3", "-c", MEASURE, box.program, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return int(done.stderr.split()[-1])


def expect_a_true_patch(box, script):
    """Returns the patch, which has to do and to undo what the script does."""
    before, patched = snapshot(box.workspace), clone(box, "patched")
    changes = keep(box, script)
    file = box.write(box.outside / "patch")
    with file.open("w") as output:
        assert peak_of(box, "diff", changes, stdout=output) < MOST_KIB
    box.host_sh(script)
    box.host_sh(f"git apply --whitespace=nowarn {file}", cwd=patched)
    assert snapshot(patched) == snapshot(box.workspace)
    box.host_sh(f"git apply --whitespace=nowarn -R {file}", cwd=patched)
    assert snapshot(patched) == before
    return file.read_bytes()


def test_millions_of_lines(box):
    box.write("lines", "\n" * 3_000_000)
    assert len(expect_a_true_patch(box, "echo last >>lines")) < 200


def test_a_long_text_shows_only_what_changed(box):
    box.write("text", "".join(f"{n:0999}\n" for n in range(60_000)))
    patch = expect_a_true_patch(box, "sed -i '1d; 500s/0/x/; 30000,30100d; 59000a new' text; printf end >>text")
    assert patch.count(b"\n@@ ") == 5 and len(patch) < 200_000


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_of_a_large_file(box, seed):
    chance = random.Random(seed)
    line = lambda: f"{chance.randrange(3 + 40 * seed)}\n"  # noqa: E731
    lines = [line() for _ in range(251_000)]
    box.write("text", "".join(lines)[: None if seed else -1])
    for _ in range(150):
        at = chance.choice([0, len(lines) - chance.randrange(20), chance.randrange(len(lines)), chance.randrange(400)])
        lines[at : at + chance.choice([0, 1, 5, 90])] = [line() for _ in range(chance.choice([0, 1, 8, 200]))]
    box.write("new", "".join(lines)[: -1 if seed < 2 else None])
    expect_a_true_patch(box, "cp new text")


def test_every_kind_of_change_to_a_large_file(box):
    for number, name in enumerate(["moved", "gone", "runs", "to link", "emptied", "folder"]):
        box.write(name, f"{number}\n" * 251_000)
    box.write("binary", b"\0" + os.urandom(8 << 20))
    script = """mv moved 'é "x"'; rm gone; chmod +x runs; ln -sf runs 'to link'; : >emptied; rm folder; mkdir folder; echo x >folder/in
        printf more >>binary; seq 260000 >'new file'"""
    patch = expect_a_true_patch(box, script)
    assert b"\nrename from moved\n" in patch and b"\nGIT binary patch\n" in patch


def policies(*each):
    return {"command": ["true"], "policy": list(each)}


TOO_MUCH = {
    "arguments": (lambda: {"command": ["x"] * 3_000_000}, "more than 250,000 values"),
    "variables": (lambda: policies({"environment": {"set": {f"V{n}": "" for n in range(300_000)}}}), "more than 250,000 values"),
    "policies": (lambda: policies(*[{}] * 20_001), "more than 20000 entries"),
    "extended": (lambda: policies(*[{"extends": "npm"}] * 20_000), "more than 256 files"),
    "secrets": (lambda: policies({"environment": {"secrets": [f"S{n}=PATH" for n in range(20_000)]}}), "20000 secrets"),
    "depth": (lambda: {"command": json.loads("[" * 100 + "]" * 100)}, "more than 64 deep"),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_a_request_past_a_limit_is_refused_by_its_id(box, kind):
    make, words = TOO_MUCH[kind]
    within = {"id": 8, **policies(*[{"extends": "npm"}] * 3, *[{}] * 1000), "command": ["true", *["x"] * 50_000]}
    text = json.dumps({"id": 7, **make()}, separators=",:") + "\n" + json.dumps(within) + "\n"
    with (box.outside / "replies").open("w+") as output:
        assert peak_of(box, "batch", input=text, stdout=output) < MOST_KIB
        output.seek(0)
        outcomes = {reply["id"]: reply["outcome"] for reply in map(json.loads, output)}
    assert words in outcomes[7]["reason"] and outcomes[8] == {"kind": "exited", "code": 0}
