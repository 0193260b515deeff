"""`cordon run` where things go wrong around it: a right result or a clear error, and nothing lost."""

import json
import os
import signal
import subprocess

import pytest
from harness import ended

ODD = os.fsdecode(b"a\n\xff\x1b[2J")
FILL = "cat /dev/zero > {}/filler 2>/dev/null"


def on_a_small_disk(box, folder, script):
    """Runs a script in a mount namespace of its own, where `folder` is a file system of 64 KiB."""
    mount = f"mkdir -p {folder} && mount -t tmpfs -o size=64k,mode=700 small {folder} || exit 99\n"
    return box.host("unshare", "-m", "bash", "-c", mount + script, env={"CORDON": box.program})


def on_a_disk(test):
    return pytest.mark.needs_root(pytest.mark.root_only(test))


@on_a_disk
def test_a_full_disk_under_the_receipt_is_an_error_and_leaves_no_stale_one(box):
    script = f"""$CORDON run --receipt small/r.json -- true; ls -A small
        $CORDON run --receipt small/r.json -- sh -c '{FILL.format("small")}'; echo $?; grep -c '"code": 1' small/r.json
        $CORDON run --receipt small/new.json -- touch ran; echo $?; ls -A small; ls"""
    done = on_a_small_disk(box, "small", script)
    # The room that the placeholder held is the receipt's. With none, the command does not start.
    assert done.stdout.split() == ["r.json", "1", "1", "125", "filler", "r.json", "small"], done.stderr
    assert "new.json" in done.stderr and "No space left" in done.stderr


@on_a_disk
def test_a_full_disk_under_a_receipt_outside_the_workspace(box):
    script = f"{FILL.format('../small')}; $CORDON run --receipt ../small/r.json -- true; echo $?; ls -A ../small"
    done = on_a_small_disk(box, "../small", script)
    assert done.stdout.split() == ["125", "filler"] and "No space left" in done.stderr


@on_a_disk
def test_a_disk_that_fills_under_the_output_ends_the_run(box):
    script = "$CORDON run -- head -c 9999 /dev/zero > ../small/log; echo $?; $CORDON run -- yes > ../small/log; echo $?"
    done = on_a_small_disk(box, "../small", script)
    assert done.stdout.split() == ["0", "125"] and "No space left" in done.stderr


@on_a_disk
def test_a_full_disk_keeps_the_saved_policy_as_it_was(box):
    data = box.write(box.outside / "data")
    run = "$CORDON run --save-policy ../small/p.json --"
    script = f"{run} true; cp ../small/p.json before; {FILL.format('../small')}; {run} cat {data}; echo $?; cmp before ../small/p.json; ls -A ../small"
    done = on_a_small_disk(box, "../small", script)
    assert done.stdout.split() == ["125", "filler", "p.json"] and "No space left" in done.stderr


@on_a_disk
def test_a_full_scratch_folder_is_an_error_and_leaves_nothing(box):
    scratch, options = "/var/tmp/cordon-0", "--backend landlock"
    script = f"""$CORDON run {options} -- echo ran
        mount -o remount,nr_inodes=2 {scratch}; $CORDON run {options} -- echo ran; echo $?; ls -A {scratch}"""
    done = on_a_small_disk(box, scratch, script)
    assert done.stdout.split() == ["ran", "125"] and "No space left" in done.stderr


@pytest.mark.user_only
@pytest.mark.parametrize("place", ["outside", "workspace"])
def test_a_kill_at_any_step_of_writing_leaves_no_draft_and_no_earlier_receipt(box, place):
    receipt = getattr(box, place) / "r.json"
    kills = 0
    for call in ("openat", "write", "linkat", "unlinkat", "renameat", "renameat2"):
        for count in range(1, 5):
            box.write(receipt, '{"command": ["earlier"]}')
            strace = ["strace", "-o", "/dev/null", "-P", receipt.parent, "-e", f"inject=?{call}:signal=KILL:when={count}"]
            done = box.host(*strace, box.program, "run", "--receipt", receipt, "--", "echo", "ran")
            assert set(os.listdir(receipt.parent)) <= {"r.json"}
            if done.stdout and receipt.exists():
                assert json.loads(receipt.read_text())["command"] == ["echo", "ran"]
            if done.returncode == 0:
                break
            kills += bool(done.stdout)
    assert kills >= 2


def test_a_closed_stdout_is_the_commands_error_as_without_a_sandbox(box):
    script = "{0} sh -c 'echo lost || exit 7' >&-"
    assert box.host("bash", "-c", script.format("")).returncode == 7
    done = box.host("bash", "-c", script.format(f"{box.program} run --"))
    # A root caller's output is always relayed, so there it is cordon that cannot write.
    assert done.returncode == 7 or (done.returncode == 125 and "cannot write the command's output" in done.stderr)


@pytest.mark.parametrize("options", [["--timeout", "300ms"], []], ids=["timeout", "sigterm"])
def test_endless_output_to_a_reader_that_stopped_can_be_ended_and_is_not_hoarded(box, options):
    argv = ["prlimit", "--as=100000000", box.program, "run", *options, "--receipt", "../r.json", "--", "yes"]
    with ended(box.popen(*argv)) as process:
        if not options:
            process.stdout.read(1)
            process.send_signal(signal.SIGTERM)
        assert process.wait(60) == (124 if options else 143)
    assert json.loads((box.top / "r.json").read_text())["outcome"]["kind"] == ("timed_out" if options else "cancelled")


def test_endless_output_and_input_do_not_stop_the_clock(box):
    script = "yes | $CORDON run --timeout 200ms -- cat | cat > /dev/null; echo ${PIPESTATUS[1]}"
    assert box.host_sh(script) == "124\n"


LOST_FOLDERS = {
    "deleted": "os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')",
    "deep": "[(os.mkdir('d'), os.chdir('d')) for _ in range(10_000)]",
}


@pytest.mark.user_only
@pytest.mark.parametrize("how", LOST_FOLDERS)
def test_a_working_folder_without_a_path_is_refused_unless_nothing_needs_it(box, how):
    named = ["--workspace", str(box.workspace), "--chdir", str(box.workspace)]
    relative = [[*named, option, "name.json"] for option in ("--hide", "--read", "--policy")]
    code = f"""import json, os, subprocess, tempfile
top = tempfile.mkdtemp(dir='/dev/shm')  # a disk takes seconds over so many folders
os.chdir(top)
{LOST_FOLDERS[how]}
for options in {[[], *relative, named]!r}:
    done = subprocess.run([{box.program!r}, 'run', *options, '--', 'pwd'], capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout + done.stderr]))
while os.path.isdir('../d'):
    os.chdir('..'); os.rmdir('d')
os.rmdir(top)"""
    *refused, allowed = map(json.loads, box.host("python3", "-c", code).stdout.splitlines())
    assert [(status, "current folder" in said) for status, said in refused] == [(125, True)] * 4
    assert allowed == [0, f"{box.workspace}\n"]


@pytest.mark.parametrize("options", [[], ["--explain"], ["--workspace-mode", "copy"]], ids=["plain", "explain", "copy"])
def test_a_mask_holds_whatever_bytes_its_name_has(box, options):
    box.write(ODD, "canary")
    assert box.out("cat a*", *options) == "canary"
    done = box.sh("cat a*", "--hide", ODD, *options)
    assert done.outcome["kind"] == "exited" and "canary" not in done.stdout


@pytest.mark.user_only
def test_a_printed_policy_names_the_same_bytes(box):
    box.write(ODD, "canary")
    printed = box.cordon("policy", "--hide", ODD, "--env", f"A\udcfe={ODD}\ufffd\\u0000").stdout
    assert json.loads(printed)["filesystem"]["hide"] == [str(box.workspace / ODD)]
    assert json.loads(printed)["environment"]["set"] == {"A\udcfe": f"{ODD}\ufffd\\u0000"}
    policy = box.write(box.outside / "p.json", printed)
    assert box.cordon("policy", "--policy", policy).stdout == printed
    assert "canary" not in box.sh("cat a*", "--policy", policy).stdout
    digests = {box.sh("true", "--hide", name).receipt["policy_digest"] for name in ("\udcfe", "\udcff")}
    assert len(digests) == 2


def test_a_receipt_is_valid_json_whatever_bytes_the_names_have(box):
    receipt = box.outside / ODD
    done = box.cordon("run", "--receipt", receipt, "--", ODD)
    assert done.returncode == 127 and done.stderr.count("\n") == 1 and "\x1b" not in done.stderr
    assert json.loads(receipt.read_bytes())["command"] == ["a\n\ufffd\x1b[2J"]


def nested(depth):
    return '{"$schema": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


def listed(section, key, entry, count):
    return json.dumps({section: {key: [entry.format(n) for n in range(count)]}})


# What is made from a size, the largest size that is allowed, and what the refusal says.
LIMITS = {
    "bytes": (lambda size: "{}".ljust(size), 16 << 20, "16 MiB"),
    "depth": (nested, 64, "64 deep"),
    "masks": (lambda count: listed("filesystem", "hide", "m{}", count), 20_000, "20000"),
    "hosts": (lambda count: listed("network", "allow", "h{}.example.com", count), 10_000, "10000"),
    "files": (lambda count: json.dumps({"extends": ["read-only"] * (count - 1)}), 256, "256 files"),
}


def capped(box, option, file):
    return box.host("prlimit", "--as=200000000", "--cpu=10", box.program, "policy", option, file)


@pytest.mark.user_only
@pytest.mark.parametrize("option", ["--policy", "--ceiling"])
@pytest.mark.parametrize("limit", LIMITS)
def test_each_stated_limit_is_exact_and_cheap(box, limit, option):
    make, most, says = LIMITS[limit]
    most += limit == "files" and option == "--ceiling"  # the ceiling itself is not one that is extended
    done = capped(box, option, box.write(box.outside / "p.json", make(most)))
    assert done.returncode == 0, done.stderr
    done = capped(box, option, box.write(box.outside / "p.json", make(most + 1)))
    assert done.returncode == 125 and says in done.stderr


@pytest.mark.user_only
@pytest.mark.parametrize("option", ["--policy", "--ceiling"])
def test_input_far_past_a_limit_is_refused_as_cheaply(box, option):
    millions = box.write(box.outside / "p.json", '{"filesystem": {"hide": [' + '"a",' * 4_000_000 + '"a"]}}')
    assert "20000" in capped(box, option, millions).stderr
    assert "16 MiB" in capped(box, option, "/dev/zero").stderr
    os.mkfifo(box.outside / "fifo.json")
    assert "named pipe" in capped(box, option, box.outside / "fifo.json").stderr


@pytest.mark.user_only
def test_grants_and_masks_count_together_across_files_and_options(box):
    half = box.write(box.outside / "p.json", listed("filesystem", "hide", "m{}", 10_000))
    both = ["policy", "--policy", half, "--policy", half]
    assert box.cordon(*both, stdout=subprocess.DEVNULL).returncode == 0
    assert "20000" in box.cordon(*both, "--read", "/usr").stderr
