"""`cordon batch`, and through it the warm pool."""

import base64
import json
import os
import signal
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import ended, processes_with, wait_until


def sh(script, **fields):
    return {"command": ["sh", "-c", script], **fields}


def replies(box, lines, *options):
    text = "".join(line if isinstance(line, str) else json.dumps(line) + "\n" for line in lines)
    done = box.cordon("batch", *options, input=text)
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.split("\n")[:-1]]


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


class Session:
    def __init__(self, process):
        self.process = process

    def send(self, request):
        self.process.stdin.write(json.dumps(request) + "\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, request):
        self.send(request)
        return self.read()

    def warm_up(self, **fields):
        """Returns once runs start warm, and every spare sandbox has had time to be built."""
        wait_until(lambda: self.ask(sh(":", **fields))["enforced"]["methods"]["start"] == "warm")
        time.sleep(0.1)


@contextmanager
def session(box, *options, under=()):
    with ended(box.popen(*under, box.program, "batch", *options, stdin=subprocess.PIPE)) as process:
        yield Session(process)


def test_a_reply_is_a_receipt_with_the_output(box):
    (reply,) = replies(box, [sh("cat; echo err >/dev/stderr; exit 3", id={"a": [1]}, stdin="in\0é")])
    alone = box.sh("exit 3").receipt
    assert (reply["id"], reply["stdout"], reply["stderr"]) == ({"a": [1]}, "in\0é", "err\n")
    del reply["enforced"]["methods"]["start"]
    assert (reply["outcome"], reply["policy_digest"]) == (alone["outcome"], alone["policy_digest"])
    assert reply["enforced"] == alone["enforced"]


def test_warm_runs_end_in_every_way(limited_box):
    with session(limited_box, "--jobs", 1, "--timeout", "2s", "--memory", "64M") as batch:
        batch.warm_up()
        time.sleep(2.1)  # waiting is not part of the run's time
        assert batch.ask(sh("sleep 0.05"))["outcome"] == {"kind": "exited", "code": 0}
        assert "'missing'" in batch.ask({"command": ["missing"]})["outcome"]["reason"]
        assert batch.ask(sh("kill -9 $$"))["outcome"] == {"kind": "signaled", "signal": 9}
        assert batch.ask(sh("tail /dev/zero"))["outcome"]["resource"] == "memory"
        assert batch.ask(sh("sleep 600", policy={"limits": {"timeout": "50ms"}}))["outcome"]["kind"] == "timed_out"
        assert batch.ask({"command": ["echo", "", "x" * 100_000]})["stdout"] == " " + "x" * 100_000 + "\n"
        batch.process.stdin.close()
        batch.process.stdin = None
        assert batch.process.wait(30) == 0
    assert not limited_box.leftover_cgroups()


def test_only_the_workspace_carries_over(box):
    script = "ls -A /tmp ~ /dev/shm | grep -c left; touch /tmp/left ~/left /dev/shm/left; echo >>kept; wc -l <kept; ls /proc/self/fd | wc -l"
    found = replies(box, [sh(script)] * 8, "--jobs", 1)
    assert [reply["stdout"].split() for reply in found] == [["0", str(n), "4"] for n in range(1, 9)]


CHANGES = {
    "a masked file appears": ("echo canary >late", "cat late", ""),
    "a masked file is replaced": ("echo canary >new; mv new .key", "cat .key", ""),
    "it is unlinked and linked again": ("ln .key new; rm .key; mv new .key", "cat .key", ""),
    "a masked folder is made again": ("rm -r keys; mkdir keys; echo canary >keys/a", "ls keys", ""),
    "a credential appears": ("mkdir ~/.ssh; echo canary >~/.ssh/id", "cat ~/.ssh/id", ""),
    "git's config gains a token": (
        "printf '[http]\\nextraheader = AUTHORIZATION: canary\\n' >>.git/config", "grep canary .git/config", ""),
    ".git is replaced": ("mv .git ../old; git init -q", "touch .git/x || echo refused", "refused\n"),
    "the workspace is replaced": ("cd ..; mv project old; mkdir project; echo new >project/a", "cat a", "new\n"),
    "a checkout appears beside it": ("git init -q other", "touch other/.git/x || echo refused", "refused\n"),
    "a masked symlink leads elsewhere": ("echo canary >target; ln -sfn target link", "cat target", ""),
    "a file is written": ("echo new >a", "cat a", "new\n"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_command_sees_the_host_as_it_is_when_it_starts(box, change):
    on_host, inside, expected = CHANGES[change]
    box.write(".key", "canary")
    box.write("keys/a", "canary")
    box.host_sh("ln -s .key link")
    box.git_init()
    masks = [word for name in (".key", "late", "keys", "link") for word in ("--hide", name)]
    with session(box, "--jobs", 1, "--read", box.home, *masks) as batch:
        batch.warm_up()
        box.host_sh(on_host)
        for _ in range(4):
            reply = batch.ask(sh(inside))
            assert (reply["outcome"]["kind"], reply["stdout"]) == ("exited", expected)
        batch.warm_up()


def test_a_mask_that_was_away_while_a_sandbox_was_built_is_in_force(box):
    box.write("deep/keys/a", "canary")
    box.host_sh("mkfifo gate")
    with session(box, "--jobs", 1, "--hide", "deep/keys") as batch:
        batch.warm_up()
        batch.send(sh("echo up; read line <gate", stream=True))
        batch.read()
        box.host_sh("mv deep/keys ../keys; echo >gate")
        batch.read()
        time.sleep(0.3)  # its worker builds the next sandbox
        box.host_sh("mv ../keys deep/keys")
        assert [batch.ask(sh("cat deep/keys/a"))["stdout"] for _ in range(5)] == [""] * 5
    assert box.out("cat deep/keys/a") == "canary"


def test_new_files_in_the_workspace_leave_it_warm(box):
    with session(box, "--jobs", 1) as batch:
        batch.warm_up()
        # A mount that another test makes on the host costs a warm start, so one is enough.
        starts = [batch.ask(sh(f"touch {n}; sleep 0.02"))["enforced"]["methods"]["start"] for n in range(12)]
    assert "warm" in starts[1:]


def test_a_commit_has_the_identity_of_that_moment(box):
    box.git_init()
    box.host_sh("git config --global include.path other")
    commit = sh("git init -q /tmp/new && cd /tmp/new && git commit -q --allow-empty -m next && git log -1 --format=%an")
    with session(box, "--jobs", 1) as batch:
        for change, name in (("git config --global user.name New", "New"), ("git config -f ~/other user.name Other", "Other")):
            batch.warm_up()
            box.host_sh(change)
            assert batch.ask(commit)["stdout"] == name + "\n"


def test_a_program_that_is_linked_into_path_later_is_found(box):
    tool = box.write(box.outside / "venv/bin/tool", "#!/bin/sh\necho found\n", mode=0o755)
    box.write(tool.parents[1] / "pyvenv.cfg")
    folder = box.write(box.home / ".local/bin/other").parent
    box.env["PATH"] += f":{folder}"
    with session(box, "--jobs", 1) as batch:
        batch.warm_up()
        box.host_sh(f"ln -s {tool} {folder}")
        assert batch.ask({"command": ["tool"]})["stdout"] == box.out("tool") == "found\n"


@pytest.mark.root_only
def test_the_hosts_name_is_that_of_the_moment(box):
    with session(box, "--jobs", 1, "--net", "host", under=["unshare", "--uts"]) as batch:
        batch.warm_up()
        box.host_sh(f"nsenter --uts --target {batch.process.pid} hostname renamed")
        assert batch.ask({"command": ["uname", "-n"]})["stdout"] == "renamed\n"


def test_a_mask_of_a_name_that_is_not_utf8(box):
    box.write("key\udcff", "canary")
    shown, hidden = replies(box, [sh("cat key*"), sh("cat key*", policy={"filesystem": {"hide": ["key\udcff"]}})], "--jobs", 1)
    assert (shown["stdout"], hidden["stdout"], hidden["outcome"]["code"]) == ("canary", "", 0)


def test_a_refusal_does_not_outlast_its_cause(box):
    box.write(box.outside / "data/a", "one")
    with session(box, "--jobs", 1, "--read", box.outside / "data") as batch:
        box.host_sh(f"mv {box.outside}/data {box.outside}/away")
        assert {batch.ask(sh(":"))["outcome"]["kind"] for _ in range(4)} == {"refused"}
        box.host_sh(f"mv {box.outside}/away {box.outside}/data")
        assert {batch.ask(sh(f"cat {box.outside}/data/a"))["stdout"] for _ in range(4)} == {"one"}


def test_a_policy_of_its_own_is_kept_warm_and_reaches_no_other_request(box):
    box.write(box.outside / ".key", "canary")
    box.write(box.outside / "a", "other")
    policy = {"workspace": {"path": str(box.outside)}, "environment": {"set": {"A": "1"}}}
    with session(box, "--policy", box.write("p.json", '{"filesystem": {"hide": [".key"]}}')) as batch:
        batch.warm_up(policy=policy)
        assert batch.ask(sh("cat a .key; echo $A", policy=policy))["stdout"] == "other1\n"
        assert batch.ask(sh(f"cat {box.outside}/a; echo $A"))["stdout"] == "\n"
        assert batch.ask(sh("echo x >a; cat a", policy=[policy, {"workspace": {"mode": "read"}}]))["stdout"] == "other"
    assert (box.outside / "a").read_text() == "other"


def test_requests_stay_under_the_ceiling(box):
    ceiling = box.write(box.top / "ceiling.json", json.dumps({"filesystem": {"read": [str(box.outside)]}}))
    requests = [sh(":", policy={"filesystem": {kind: [str(box.outside)]}}) for kind in ("read", "write")]
    found = replies(box, requests, "--jobs", 1, "--ceiling", ceiling)
    assert [reply["outcome"]["kind"] for reply in found] == ["exited", "refused"]


def test_a_secret_stays_out_of_warm_replies(box):
    box.env["TOKEN"] = "canary-value-123"
    with session(box, "--secret", "TOKEN") as batch:
        batch.warm_up()
        reply = batch.ask(sh("echo ${#TOKEN} $TOKEN; : canary-value-123"))
    assert reply["stdout"].startswith("16 ") and "canary-value" not in json.dumps(reply)


def test_a_bad_line_is_refused_and_the_rest_go_on(box):
    bad = [
        "not json\n",
        "[1]\n",
        '{"command": ["a"], "command": ["b"]}\n',
        {"id": 4, "comand": ["true"]},
        {"id": 5, "command": "true"},
        {"id": 6, "command": []},
        {"id": 7, "command": ["a\0b"]},
        sh(":", id=8, encoding="base64", stdin="*"),
        sh(":", id=9, stdin="x" * (17 << 20)),
    ]
    good = ["\r\n", json.dumps(sh("echo a", id="crlf")) + "\r\n", sh(":", id="p", policy={"limit": 1}), json.dumps(sh("echo b", id="last"))]
    found = replies(box, ["\ufeff", *bad, *good], "--jobs", 1)
    assert [(r["line"], r["id"], r["outcome"]["kind"]) for r in found[:9]] == [
        (n, n if n >= 4 else None, "refused") for n in range(1, 10)
    ]
    assert "'command'" in found[3]["outcome"]["fix"] and "'limits'" in found[10]["outcome"]["fix"]
    assert [(r["id"], r["stdout"]) for r in found[9:]] == [("crlf", "a\n"), ("p", ""), ("last", "b\n")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_saved_on_windows(box, encoding):
    text = '\ufeff{"command": ["echo", "\u00e9\u010a\U0001f600"]}\r\n\r\n' '{"command": ["echo"]}'
    done = box.cordon("batch", "--jobs", 1, input=text.encode(encoding), text=False)
    assert [json.loads(line)["stdout"] for line in done.stdout.splitlines()] == ["\u00e9\u010a\U0001f600\n", "\n"]


def test_utf16_that_comes_a_byte_at_a_time(box):
    text = '\ufeff{"command": ["echo", "\U0001f600"]}\n{"command": ["echo", "C:\\\u00e9"]}\n'
    with ended(box.popen(box.program, "batch", stdin=subprocess.PIPE, text=False)) as batch:
        for byte in text.encode("utf-16-le"):
            os.write(batch.stdin.fileno(), bytes([byte]))
            time.sleep(0.002)
        found = [json.loads(batch.stdout.readline()) for _ in range(2)]
    assert {(r["outcome"]["kind"], r["stdout"]) for r in found} == {("exited", "\U0001f600\n"), ("refused", "")}


def test_a_list_of_requests_is_told_what_to_do(box):
    request = json.dumps(sh("touch ran"))
    lines = [f"[{request}]\n", "[\n", f"  {request},\n", "{\n", '  "command": ["true"]\n', "}\n", "]\n"]
    assert ["one whole object a line" in reply["outcome"]["fix"] for reply in replies(box, lines)] == [True] * 7
    assert not (box.workspace / "ran").exists()


def test_what_cannot_be_built_ahead_starts_cold(box):
    box.write("a", "real")
    with session(box, "--jobs", 1, "--workspace-mode", "copy") as batch:
        for text in ("one", "two", "three"):
            box.write("a", text)
            reply = batch.ask(sh("cat a; echo copy >a"))
            assert (reply["stdout"], reply["enforced"]["methods"]["start"]) == (text, "cold")
    assert (box.workspace / "a").read_text() == "three"


def test_bad_options_are_refused_at_once(box):
    for options in (["--jobs", "0"], ["--read", "/missing"], ["true"]):
        done = box.cordon("batch", *options)
        assert (done.returncode, done.stdout) == (125, "") and done.stderr.startswith("cordon: ")


def test_bytes_and_the_cap(box):
    data = os.urandom(300_001)
    exact, text, capped, cut, unread = replies(box, [
        sh("cat", encoding="base64", stdin=base64.b64encode(data).decode()),
        sh("printf 'a\\377'"),
        sh("head -c 1000000 /dev/zero | tr '\\0' x", capture="1K"),
        sh("printf éé", capture=3),
        sh(":", stdin="x" * 1_000_000),
    ], "--jobs", 1)
    assert base64.b64decode(exact["stdout"]) == data and "lossy" not in exact
    assert (text["stdout"], text["lossy"]) == ("a\ufffd", True)
    assert (capped["stdout"], capped["dropped_bytes"]) == ("x" * 1024, 1_000_000 - 1024)
    assert (cut["stdout"], cut["dropped_bytes"], "lossy" in cut) == ("é", 2, False)
    assert unread["outcome"] == {"kind": "exited", "code": 0}


def test_large_text_keeps_its_characters(box):
    text = "a\u00e9\u20ac\U0001f600\n" * 100_000
    *streamed, _, whole = replies(box, [sh("cat", stdin=text, stream=True), sh("cat", stdin=text)], "--jobs", 1)
    assert whole["stdout"] == "".join(line["data"] for line in streamed) == text and "lossy" not in whole


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-", "| true"])
def test_replies_that_cannot_be_written_end_it(box, redirection):
    mark = f"600.{uuid.uuid4().int % 10**12}"
    lines = "".join(json.dumps(request) + "\n" for request in (sh(f"exec sleep {mark}"), sh("exec yes", stream=True)))
    done = box.host("bash", "-o", "pipefail", "-c", f"{box.program} batch --jobs 2 {redirection}", input=lines)
    assert done.returncode == 125 and done.stderr.startswith("cordon: cannot write a reply")
    assert not processes_with(mark)


def test_more_jobs_than_descriptors(box):
    lines = (json.dumps(sh("sleep 0.3")) + "\n") * 30
    done = box.host("sh", "-c", f"ulimit -n 64; exec {box.program} batch --jobs 30", input=lines)
    outcomes = [json.loads(line)["outcome"] for line in done.stdout.splitlines()]
    assert (done.returncode, outcomes) == (0, [{"kind": "exited", "code": 0}] * 30)


def test_streaming_and_cancelling(box):
    with session(box, "--jobs", 1) as batch:
        batch.send(sh("printf '\\303'; sleep 0.1; printf '\\251'; exec sleep 600", id=1, stream=True))
        assert batch.read() == {"id": 1, "stream": "stdout", "data": "é"}
        batch.send(sh("touch ran", id=2))
        for number in (2, 1):
            reply = batch.ask({"cancel": number})
            assert (reply["id"], reply["outcome"]) == (number, {"kind": "cancelled", "signal": 15})
        # A cancel that crosses its reply must not reach a later run.
        for number in range(30):
            batch.send(sh(":", id=number))
            time.sleep(number / 10_000)
            assert batch.ask({"cancel": number})["outcome"]["kind"] in ("exited", "cancelled")
            assert batch.ask(sh(":"))["outcome"]["kind"] == "exited"
    assert not (box.workspace / "ran").exists()


@pytest.mark.root_only
def test_sandbox_exec_gives_each_run_a_worker_as_on_macos(box):
    folder = box.write(box.outside / "bin/sandbox-exec", '#!/bin/sh\nshift 2; exec "$@"\n', mode=0o755).parent
    stand_in = ["unshare", "--mount", "sh", "-c", f'mount -t overlay -o lowerdir={folder}:/usr/bin bin /usr/bin && exec "$@"', "-"]
    mark = f"600.{uuid.uuid4().int % 10**12}"
    with session(box, "--backend", "sandbox-exec", "--jobs", 2, under=stand_in) as batch:
        batch.send(sh(f"echo up; exec sleep {mark}", id="slow", stream=True))
        assert batch.read()["data"] == "up\n"
        reply = batch.ask(sh("cat; echo $0 >&2; exit 3" + " " * 10_000, stdin="x" * 200_000))
        assert (reply["stdout"], reply["stderr"], reply["outcome"]["code"]) == ("x" * 200_000, "sh\n", 3)
        assert (reply["backend"]["name"], reply["enforced"]["methods"]["start"]) == ("sandbox-exec", "cold")
        assert batch.ask(sh(":", policy={"limits": {"memory": "1G"}}))["outcome"]["kind"] == "refused"
        assert batch.ask({"cancel": "slow"})["outcome"] == {"kind": "cancelled", "signal": 15}
        wait_until(lambda: not children(batch.process.pid) and not processes_with(mark))


def test_a_cancel_works_whatever_the_caller_did_to_its_signals(box):
    with session(box, under=["env", "--block-signal=IO", "--ignore-signal=IO,TERM,CHLD"]) as batch:
        batch.send(sh("echo up; exec sleep 600", id=1, stream=True))
        batch.read()
        assert batch.ask({"cancel": 1})["outcome"] == {"kind": "cancelled", "signal": 15}


def test_jobs_run_side_by_side_and_reply_as_they_finish(box):
    box.host_sh("mkfifo gate")
    found = replies(box, [sh("read line <gate", id=1), sh(":", id=2), sh("echo >gate; sleep 0.5", id=3)], "--jobs", 2)
    assert found[0]["id"] == 2 and {reply["outcome"]["code"] for reply in found} == {0}


def memory_kib(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0])


def test_a_slow_reader_holds_the_runs_back(box):
    with session(box, "--jobs", 2) as batch:
        batch.send(sh("exec yes", id=0, stream=True))
        for number in range(50):
            batch.send(sh("echo >>ran; yes | head -c 100000", id=number + 1))
        time.sleep(0.7)
        ran = box.workspace / "ran"
        assert not ran.exists() or len(ran.read_text()) <= 3
        assert memory_kib(batch.process.pid) < 8192
        batch.send({"cancel": 0})
        finished = set()
        while len(finished) < 51:
            if "outcome" in (reply := batch.read()):
                finished.add(reply["id"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_it(box, number):
    mark = f"600.{uuid.uuid4().int % 10**12}"
    with session(box, "--jobs", 1, "--env", f"MARK={mark}") as batch:
        batch.send(sh("echo up; exec sleep $MARK", id=1, stream=True))
        batch.send(sh(":", id=2))
        assert batch.read()["data"] == "up\n"
        batch.ask("the second request has been read when this is refused")
        batch.process.send_signal(number)
        if number == signal.SIGTERM:
            assert {batch.read()["outcome"]["kind"] for _ in range(2)} == {"cancelled"}
            assert batch.process.wait(30) == 143
    wait_until(lambda: not processes_with(mark))


def test_it_outlives_its_workers(box):
    with session(box, "--jobs", 1) as batch:
        batch.send(sh("echo up; sleep 600", stream=True))
        batch.read()
        workers = children(batch.process.pid)
        for worker in workers:
            os.kill(int(worker), signal.SIGKILL)
        assert batch.read()["outcome"]["kind"] == "backend_failed"
        wait_until(lambda: not set(workers) & set(children(batch.process.pid)))
        # A killed spare's half-built sandbox may not have gone yet, and fails one request.
        replies = [batch.ask(sh("echo again")) for _ in range(3)]
        assert replies[-1]["stdout"] == "again\n"
        assert {reply["outcome"]["kind"] for reply in replies} <= {"exited", "backend_failed"}


@pytest.mark.user_only
def test_memory_and_descriptors_stay_flat(box):
    with session(box, "--jobs", 2) as batch:
        def after(rounds):
            for number in range(rounds):
                for extra in range(10):
                    batch.send({"command": ["true"], "policy": {"chdir": "/" * (number + 1)} if extra == 0 else None})
                assert {batch.read()["outcome"]["kind"] for _ in range(10)} == {"exited"}
            pid = batch.process.pid
            return memory_kib(pid), len(os.listdir(f"/proc/{pid}/fd"))

        early, late = after(20), after(80)
    assert late[0] <= early[0] + 256 and late[1] <= 16 + 8 * 5
