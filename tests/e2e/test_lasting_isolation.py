"""Who can reach a lasting sandbox, and what its commands can reach."""

import json
import os
import subprocess

import pytest
from harness import ORDINARY_UID, wait_until
from lasting import start  # noqa: F401
from live import MONITOR, host_git_obeys

# It tries every process of Cordon's that it sees, also those that are about to become a command.
WATCHER = r"""
import glob, os
while not os.path.exists("/tmp/stop"):
    for process in glob.glob("/proc/[0-9]*"):
        try:
            program = os.open(process + "/exe", os.O_PATH)
            print(os.path.basename(os.readlink(f"/proc/self/fd/{program}")), flush=True)
            os.close(program)
        except OSError:
            pass
"""


@pytest.mark.parametrize("options", ["", "--user 4242"])
def test_nothing_inside_reaches_a_command_before_it_is_confined(box, start, options):
    sandbox = start()
    box.write("watch.py", WATCHER)
    sandbox.out("python3 watch.py >/tmp/seen & until [ -s /tmp/seen ]; do sleep 0.01; done")
    box.host_sh(f"for i in $(seq 100); do $CORDON exec {sandbox.name} {options} true; done")
    seen = sandbox.out("touch /tmp/stop; sort -u /tmp/seen")
    assert "python3" in seen and "cordon" not in seen


def test_cordon_itself_cannot_be_run_from_outside_the_root(box, start):
    sandbox = start()
    box.write("script", "#!/proc/self/exe\n", 0o755)
    assert sandbox.exec("./script").outcome["kind"] == "not_started"
    assert sandbox.out("exec /proc/self/exe -c 'echo shell'") == "shell\n"


def test_a_command_gets_none_of_the_clients_descriptors(box, start):
    sandbox, log = start(), box.write(box.outside / "log", "canary\n")
    script = "readlink /proc/self/fd/[0-9]*; cat /proc/self/fd/7; cat; true"
    box.host_sh(f"$CORDON exec {sandbox.name} sh -c '{script}' 7<{log} <{log} >{box.outside}/out")
    out = (box.outside / "out").read_text()
    assert out.count("canary") == 1 and str(box.outside) not in out


@pytest.mark.parametrize("options", [[], ["--write", "/var/tmp"], ["--write", "SCRATCH"], ["--backend", "landlock"]])
def test_no_sandbox_reaches_another(box, start, options):
    target = start()
    options = [option.replace("SCRATCH", f"/var/tmp/cordon-{box.uid}") for option in options]
    inner = box.sh(f"{box.program} exec {target.name} touch /tmp/entered; {box.program} stop {target.name}", "--read", box.programs, *options)
    assert inner.returncode == 125
    assert target.fails("test -e /tmp/entered")


@pytest.mark.user_only
def test_the_supervisor_refuses_a_caller_that_can_see_its_socket(box, start):
    target = start()
    call = r"""
import array, os, socket, struct, sys
folder = os.open(sys.argv[1], int(sys.argv[2]))
channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
channel.connect(sys.argv[1] + "/socket")
channel.sendmsg([b"=" + struct.pack("=Q4sQQi", 4, b"stop", 0, 0, 0)], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [folder]))])
print(b"only the user" in channel.recv(4000))
"""
    argv = "python3", "-c", call, f"/var/tmp/cordon-{box.uid}/sandboxes/{target.name}"
    assert box.host("unshare", "-U", *argv, os.O_RDONLY).stdout == "True\n"
    assert box.host(*argv, os.O_PATH).stdout == "True\n"
    if os.geteuid() == 0:
        assert subprocess.run([*argv, "0"], capture_output=True, text=True).stdout == "True\n"
    assert target.out("echo alive") == "alive\n"
    assert box.host(*argv, os.O_RDONLY).stdout == "False\n" and target.exec("true").returncode == 125


@pytest.mark.root_only
def test_another_user_does_not_find_it(box, start):
    name = start().name
    other = "setpriv", "--reuid", ORDINARY_UID, "--regid", ORDINARY_UID, "--clear-groups", box.program
    assert box.host(*other, "exec", name, "true").returncode == 125
    assert name not in box.host(*other, "ps").stdout and name in box.cordon("ps").stdout


def test_guards_hold_between_commands(box, start):
    box.git_init()
    box.write(".env", "TOKEN=old")
    receipt = box.top / "receipt.json"
    sandbox = start("--receipt", receipt)
    box.host_sh("sleep 0.1; sed -i s/old/canary/ .env; git commit -q --allow-empty -m second")
    wait_until(lambda: sandbox.out("git log -1 --format=%s") == "second\n")
    assert sandbox.out("cat .env") == ""
    done = sandbox.sh(f"git init -q inner; printf '{MONITOR}' >>inner/.git/config")
    assert not host_git_obeys(box, "inner") and "undid a change" in done.stderr
    sandbox.stop()
    assert {event["kind"] for event in json.loads(receipt.read_text())["guard_events"]} == {"put_back", "undone"}
    box.host_sh("mv inner/.git/config.made-in-sandbox inner/.git/config")
    assert host_git_obeys(box, "inner")
