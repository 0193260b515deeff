"""The landlock backend, on this kernel and as it behaves with each older Landlock."""

import errno
import json
import os
import signal
import socket
import uuid

import pexpect
import pytest
from harness import ORDINARY_UID, ended, processes_with, wait_until

LANDLOCK = ("--backend", "landlock")


@pytest.fixture(params=[None, 2, 4], ids=["this-kernel", "abi-2", "abi-4"])
def run(box, request):
    """Runs a script. For an older ABI, strace changes the kernel's answer about its version."""

    def script(text, *options, **more):
        prefix = []
        if request.param:
            prefix = ["strace", "-o", "/dev/null", "-e", f"inject=landlock_create_ruleset:retval={request.param}:when=1"]
        file = box.top / "receipt.json"
        helper = box.programs / "cordon-helper"
        done = box.host(*prefix, helper, "run", *LANDLOCK, "--receipt", file, *options, "--", "sh", "-c", text, **more)
        done.receipt = json.loads(file.read_text())
        assert done.receipt["outcome"]["kind"] == "exited", done.stderr
        assert not request.param or done.receipt["backend"]["abi"] == str(request.param)
        return done

    return script


def python(code):
    return f"python3 - <<'END'\n{code}\nEND"


def test_only_grants_can_be_read_and_written(box, run):
    data = box.write(box.outside / "data", "canary")
    assert run("echo x > made && mkdir d && mv made d/ && cat d/made").stdout == "x\n"
    assert run(f"cat {data} || ls {box.outside} || echo x >> {data} || touch /tmp/x{uuid.uuid4()}").returncode != 0
    assert run(f"cat {data} && ! echo x >> {data}", "--read", data).stdout == "canary"
    assert run(f"echo x >> {data}", "--write", box.outside).returncode == 0


CHANGES = [
    "os.chmod(p, 0o600)",
    "os.fchmod(os.open(p, os.O_RDONLY), 0o600)",
    "os.chown(p, -1, os.getgid())",
    "os.utime(p, (5, 7)); assert os.stat(p).st_mtime == 7",
    "os.setxattr(p, 'user.a', b'b'); assert os.getxattr(p, 'user.a') == b'b'; os.removexattr(p, 'user.a')",
    "os.truncate(p, 1)",
    "os.symlink(p, 'link'); os.chmod('link', 0o640)",
]


def test_metadata_changes_only_where_writing_is_allowed(box, run):
    data = box.write(box.outside / "data", "canary")
    code = python(
        f"import os\np = {str(data)!r}\nfor change in {CHANGES!r}:\n"
        "    try: exec(change); print('done')\n    except PermissionError: print('refused')"
    )
    before = data.stat()
    assert run(code, "--read", data).stdout.split() == ["refused"] * len(CHANGES)
    run(python(f"import os; os.open({str(data)!r}, os.O_RDONLY | os.O_TRUNC)"), "--read", data)
    assert data.stat().st_ctime_ns == before.st_ctime_ns
    (box.workspace / "link").unlink()
    assert run(code, "--write", data).stdout.split() == ["done"] * len(CHANGES)
    assert (data.stat().st_mode & 0o777, data.read_text()) == (0o640, "c")


def test_the_keeper_changes_the_commands_nameless_files_and_nobody_elses(box, run):
    hold = "import os, time; print(os.memfd_create('a'), flush=True); time.sleep(600)"
    with ended(box.popen("python3", "-c", hold)) as other:
        path = f"/proc/{other.pid}/fd/{other.stdout.readline().strip()}"
        assert "PermissionError" in run(python(f"import os; os.chmod({path!r}, 0)")).stderr
        assert os.stat(path).st_mode & 0o777 != 0
    own = """import errno, os
fd = os.memfd_create('a')
os.dup2(fd, 0)
for mode, name in enumerate([fd, f'/dev/fd/{fd}', f'/proc/thread-self/fd/{fd}', '/dev/stdin']):
    os.chmod(name, mode)
    assert os.fstat(fd).st_mode & 0o777 == mode
try: os.fchmod(99, 0)
except OSError as error: print(errno.errorcode[error.errno])"""
    assert run(python(own)).stdout == "EBADF\n"


@pytest.mark.user_only
def test_the_keeper_changes_nothing_in_another_mount_namespace(box):
    data, twin = box.write(box.outside / "data"), box.write("place/data")
    hold = f"mount --bind {box.outside} place && echo && exec sleep 600"
    with ended(box.popen("unshare", "-Urm", "sh", "-c", hold)) as other:
        assert other.stdout.readline()
        change = python(f"import os; os.chmod('/proc/{other.pid}/root{twin}', 0o600)")
        assert box.fails(change, *LANDLOCK) and data.stat().st_mode & 0o777 == 0o644
        box.host_sh(change)
        assert data.stat().st_mode & 0o777 == 0o600


@pytest.mark.needs_root
@pytest.mark.root_only
def test_the_keeper_changes_files_on_a_mount_inside_the_workspace(box):
    script = "mkdir m; mount -t tmpfs none m; touch m/f; $0 run --backend landlock -- chmod 700 m/f; stat -c %a m/f"
    assert box.host("unshare", "-m", "sh", "-ec", script, box.program).stdout == "700\n"


@pytest.mark.user_only
def test_a_closed_folder_does_not_lose_a_mask(box):
    box.write("closed/key", "canary").parent.chmod(0)
    script = "chmod 700 closed && cat closed/key"
    assert box.sh(script, *LANDLOCK, "--hide", "closed/key").outcome["kind"] == "refused"
    assert box.out(script, *LANDLOCK) == "canary"


def test_a_folder_of_devices_opens_no_more_than_them(box):
    data = box.write(box.outside / "data", "canary")
    assert box.sh(f"echo x > {data}", *LANDLOCK, "--device", box.outside).outcome["kind"] == "refused"
    assert box.out("ls /dev/shm >/dev/null || echo closed", *LANDLOCK, "--device", "/dev") == "closed\n"


@pytest.mark.needs_root
@pytest.mark.root_only
def test_root_reads_only_what_is_public_in_etc(box):
    script = """mount -t tmpfs -o mode=755 none /etc/default; cd /etc/default; mkdir -p a/b c/closed
        for file in a/b/open a/b/key a/hidden c/open c/closed/key; do echo $file > $file; done
        chmod 600 a/b/key; chmod 700 c/closed; cd "$OLDPWD"
        $0 run --backend landlock --hide /etc/default/a/hidden "$@" -- sh -c '
            cd /etc/default; cat a/b/open a/b/key a/hidden c/open c/closed/key; ls c/closed'"""
    for options in ([], ["--read", "/"]):
        done = box.host("unshare", "-m", "sh", "-ec", script, box.program, *options)
        assert done.stdout.split() == ["a/b/open", "c/open"], done.stderr


@pytest.mark.user_only
def test_no_ioctl_changes_a_file_that_is_open_for_reading(box):
    # FS_IOC_SETFLAGS, EXT4_IOC_SETVERSION, FS_IOC_ENABLE_VERITY, FS_IOC_SET_ENCRYPTION_POLICY
    code = python("""import fcntl
for request in (0x40086602, 0x40086604, 0x40806685, 0x800C6613):
    try: fcntl.ioctl(open('/dev/null'), request, bytes(128))
    except OSError as error: print(error.errno)""")
    assert box.out(code, *LANDLOCK, "--allow-syscall", "@any_ioctl").split() == [str(errno.EPERM)] * 4
    assert str(errno.EPERM) not in box.out(code).split()


def test_archives_keep_modes_times_and_links(box):
    script = """mkdir a b && echo x > a/f && chmod 751 a/f && ln -s /etc/passwd a/l && touch -hd @5 a/f a/l
        tar -C a -cf - . | tar -C b -xpf - && cp -a b c && stat -c '%a %Y' c/f c/l"""
    assert box.out(script, *LANDLOCK) == "751 5\n777 5\n"


def test_other_processes_are_out_of_reach_and_its_own_are_not(box, run):
    with ended(box.popen("sleep", "600", env={"CANARY": "canary"}, start_new_session=True)) as other:
        acts = ["kill -CONT {0}", "prlimit --pid {0} --nofile=9", "renice 5 -p {0}", "cat /proc/{0}/environ"]
        assert run(" || ".join(acts).format(other.pid) + f" || kill -CONT -{other.pid}").returncode != 0
        assert run("kill -0 $PPID").returncode != 0
        assert run("sleep 600 & " + " && ".join(acts).format("$!") + " && kill -CONT 0 && kill -CONT -$$").returncode == 0


def test_no_network_unless_the_hosts_is_asked_for(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = python(f"import socket; socket.create_connection({server.getsockname()})")
        assert run(connect).returncode != 0
        assert run(connect, "--net", "host").returncode == 0
    assert run(python("import socket; socket.socket(type=socket.SOCK_DGRAM)")).returncode != 0


def test_host_sockets_are_refused(box, run):
    path, name = box.workspace / "s", f"\0{uuid.uuid4()}"
    for address in (str(path), name):
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(address)
            server.listen()
            box.own(path)
            connect = python(f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})")
            box.host_sh(connect)
            assert run(connect, "--net", "host").returncode != 0
    own = run(python("import socket; socket.socketpair(); socket.socket(socket.AF_UNIX).bind('own')"))
    assert (own.returncode != 0) == ("unix_sockets" in own.receipt["enforced"]["missing"])


def test_home_and_temporary_files_are_private_and_removed(box):
    box.write(box.home / "note", "canary")
    script = f'touch ~/a "$TMPDIR/b" && ! cat {box.home}/note && echo "$HOME $TMPDIR ${{TOKEN-unset}}"'
    home, temporary, token = box.out(script, *LANDLOCK, env={"TOKEN": "canary"}).split()
    assert token == "unset" and not os.path.exists(home) and not os.path.exists(temporary)
    box.out("echo kept > ~/a", *LANDLOCK, "--state", "s")
    assert box.out("cat ~/a", *LANDLOCK, "--state", "s") == "kept\n"


def test_grants_beneath_the_home_show_in_the_private_one_without_credentials(box):
    key, note = box.write(box.home / ".ssh/id", "canary"), box.write(box.home / "docs/note", "note")
    assert box.out("cat ~/docs/note", *LANDLOCK, "--read", note.parent) == "note"
    assert box.out(f"cat {note} && ! cat {key} && ! ls {key.parent}", *LANDLOCK, "--read", box.home) == "note"
    assert box.out(f"cat {key}", *LANDLOCK, "--read", key.parent) == "canary"


@pytest.mark.parametrize(
    "options",
    [
        ["--hide", ".key"],
        ["--read", ".key"],
        ["--write", "~"],
        ["--read-at", ".key", "/x"],
        ["--tmpfs", "/x"],
        ["--shm-size", "1M"],
        ["--user", "7"],
        ["--nested"],
        ["--allow", "example.com"],
        ["--allow-syscall", "@io_uring"],
    ],
    ids=lambda options: options[0],
)
def test_what_it_cannot_enforce_is_refused(box, options):
    box.write(".key")
    box.write(box.home / ".ssh/id")
    done = box.sh("touch ran", *LANDLOCK, *options)
    assert done.outcome["kind"] == "refused" and not (box.workspace / "ran").exists()
    assert "the landlock backend" in done.outcome["reason"]


def test_a_token_in_the_git_config_is_not_shown(box):
    box.git_init()
    assert box.out("git log --format=%s", *LANDLOCK) == "first\n"
    box.host_sh("git config http.extraheader 'AUTHORIZATION: basic canary'")
    assert "persist-credentials" in box.sh("cat .git/config", *LANDLOCK).outcome["fix"]


@pytest.mark.parametrize("end", ["exit", "timeout", "sigkill", "keeper"])
def test_nothing_outlives_the_run(box, end):
    seconds = f"999.{uuid.uuid4().int % 10**9}"
    script = f"(setsid sh -c 'sleep $0 & sleep $0' {seconds} &); echo $PPID; " + ("" if end == "exit" else "sleep 600")
    options = ["--timeout", "1s"] if end == "timeout" else []
    with ended(box.popen(box.program, "run", *LANDLOCK, *options, "--", "sh", "-c", script)) as process:
        keeper = int(process.stdout.readline())
        if end in ("sigkill", "keeper"):
            os.kill(keeper if end == "keeper" else process.pid, signal.SIGKILL)
        assert process.wait(60) == {"exit": 0, "timeout": 124, "sigkill": -9, "keeper": 125}[end]
    wait_until(lambda: not processes_with(seconds))


def test_limits_and_outcomes(limited_box):
    hog = "python3 -c 'bytearray(300 << 20)'"
    assert limited_box.sh(hog, *LANDLOCK, "--memory", "64M").outcome["resource"] == "memory"
    assert limited_box.sh(hog, *LANDLOCK, "--memory", "512M").returncode == 0
    assert limited_box.run(*LANDLOCK, "--", "no-such-program").returncode == 127


def test_the_terminal_is_a_private_one(box):
    script = f"tty; {box.program} run --backend landlock -- sh -c 'tty; read line; echo got $line >/dev/tty'"
    shell = pexpect.spawn("sh", ["-c", script], cwd=box.workspace, env=box.env, preexec_fn=box.become, timeout=60)
    shell.expect(rb"(/dev/pts/\d+)\s+(/dev/pts/\d+)\s")
    assert shell.match[1] != shell.match[2]
    shell.sendline("this")
    shell.expect("got this")
    shell.close()


@pytest.mark.root_only
def test_root_has_none_of_roots_power(box):
    assert box.out("head -c4 /etc/passwd && ! head -c0 /etc/shadow", *LANDLOCK) == "root"
    assert box.out("grep -E '^Cap(Eff|Prm|Bnd)' /proc/self/status | cut -f2 | uniq", *LANDLOCK) == "0" * 16 + "\n"
    os.chown(box.workspace, ORDINARY_UID, ORDINARY_UID)
    box.out("touch made ~/a && chmod +x made", *LANDLOCK)
    assert (box.workspace / "made").stat().st_uid == ORDINARY_UID


@pytest.mark.user_only
def test_without_namespaces_native_offers_both_fixes_and_landlock_works(box):
    inner = ["--read", box.programs, "--", box.program, "run"]
    refused = box.run(*inner, "--", "true")
    assert refused.returncode == 125 and "--nested" in refused.stderr and "--backend landlock" in refused.stderr
    assert box.run(*inner, *LANDLOCK, "--", "true").returncode == 0


def test_it_conforms_to_what_it_declares(box):
    done = box.cordon("conformance", *LANDLOCK)
    assert done.returncode == 0, done.stdout


def test_a_copy_is_at_another_path_and_holds_nothing_hidden(box):
    box.write("sub/file", "old")
    box.write(".key", "canary")
    script = "echo new > file && cat file && test ! -e ../.key && ! cat $REAL && pwd"
    options = ["--workspace", box.workspace, "--hide", "../.key", "--env", f"REAL=/{box.workspace}/sub/file"]
    text, place = box.out(script, *LANDLOCK, "--workspace-mode", "copy", *options, cwd=box.workspace / "sub").split()
    assert (text, (box.workspace / "sub/file").read_text()) == ("new", "old")
    assert place.endswith("/sub") and not os.path.exists(place)


def test_verify_gives_verdicts_and_its_stages_share_a_home(limited_box):
    stages = [{"name": "a", "run": 'touch ~/h "$TMPDIR/t" built'}, {"name": "b", "run": 'ls ~/h "$TMPDIR/t" built'}]
    limited_box.write("cordon.json", json.dumps({"stages": stages}))
    limited_box.git_init()
    done = limited_box.cordon("verify", *LANDLOCK, "--report", "report.json")
    assert done.returncode == 0, done.stderr
    assert limited_box.cordon("verify", *LANDLOCK, "--", "test", "-e", "built").returncode == 1
