"""Lasting sandboxes through `cordon batch`."""

import json
import subprocess

from harness import ended, wait_until
from lasting import new_name, running, start  # noqa: F401


def replies(box, requests, *options):
    text = "".join(json.dumps({"id": number, **request}) + "\n" for number, request in enumerate(requests))
    done = box.cordon("batch", *options, input=text)
    assert (done.returncode, done.stderr) == (0, "")
    return sorted(map(json.loads, done.stdout.splitlines()), key=lambda reply: reply["id"])


def sh(name, script, **more):
    return {"sandbox": name, "command": ["sh", "-c", script], **more}


def test_a_whole_life(box):
    name = new_name()
    box.write(box.outside / "given", "given ")
    got = replies(box, [
        {"start": name, "policy": {"environment": {"set": {"A": "a"}}}},
        {"cp": [f"{box.outside}/given", f"{name}:/tmp/file"]},
        sh(name, "cat >>/tmp/file; sleep 1000 &", stdin="typed"),
        sh(name, "echo $A $B $(cat /tmp/file); pgrep -c sleep", policy={"environment": {"set": {"B": "b"}}}),
        sh(name, "sleep 1000", policy={"limits": {"timeout": "100ms"}}),
        sh(name, "true", policy={"network": {"mode": "host"}}),
        {"cp": [f"{name}:/tmp/file", f"{box.outside}/out"]},
        {"stop": name},
        sh(name, "true"),
    ], "--jobs", "1")
    assert [reply["outcome"]["kind"] for reply in got] == 4 * ["exited"] + ["timed_out", "refused", "exited", "exited", "refused"]
    assert got[3]["stdout"] == "a b given typed\n1\n" and (box.outside / "out").read_text() == "given typed"
    assert got[0]["policy_digest"] == got[2]["policy_digest"] == got[7]["policy_digest"]


def test_commands_overlap_each_other_but_not_the_start_or_the_stop(box):
    name = new_name()
    waits = "touch /tmp/{}; until [ -e /tmp/{} ]; do sleep 0.01; done"
    got = replies(box, [{"start": name}, sh(name, waits.format("a", "b")), sh(name, waits.format("b", "a")), {"stop": name}], "--jobs", "4")
    assert [reply["outcome"] for reply in got] == 4 * [{"kind": "exited", "code": 0}]


def test_a_sandbox_ends_with_its_batch(box):
    box.git_init()
    name = new_name()
    replies(box, [{"start": name}, sh(name, "git commit -q --allow-empty -m inside")], "--git", "write")
    assert name not in running(box) and box.host_sh("git log -1 --format=%s") == "inside\n"
    with ended(box.popen(box.program, "batch", stdin=subprocess.PIPE)) as batch:
        print(json.dumps({"start": name}), file=batch.stdin, flush=True)
        assert batch.stdout.readline() and name in running(box)
    wait_until(lambda: name not in running(box))


def test_under_a_ceiling_a_request_reaches_only_its_own(box, start):
    own, other = new_name(), start().name
    requests = [{"start": own}, sh(own, "true"), sh(other, "true"), {"cp": [str(box.write("file")), f"{own}:/tmp"]}, {"stop": other}]
    ceiling = box.write(box.outside / "ceiling.json", "{}")
    assert [reply["outcome"]["kind"] for reply in replies(box, requests, "--ceiling", ceiling)] == 2 * ["exited"] + 3 * ["refused"]
    assert [reply["outcome"]["kind"] for reply in replies(box, requests)] == 5 * ["exited"]


def test_mistakes(box):
    mistakes = [{"start": "a", "stop": "a"}, {"start": "a", "command": ["true"]}, {"sandbox": "a"}, {"cp": ["a"]}, {"stop": "a", "policy": {}}, {"start": ""}, {"stop": 1}]
    assert {reply["outcome"]["kind"] for reply in replies(box, mistakes)} == {"refused"}
