"""What a sandbox shows of the host's files."""

import json
import os
import socket
import subprocess

import pytest
from harness import TOP, ended
from scenes import in_mount_namespace


def test_the_workspace_is_writable_at_its_own_path_and_files_belong_to_the_caller(box):
    assert box.out("pwd; id -u; echo made > new").split() == [str(box.workspace), str(box.uid)]
    assert (box.workspace / "new").read_text() == "made\n"
    assert (box.workspace / "new").stat().st_uid == box.uid


def test_nothing_else_exists_until_it_is_granted(box):
    canary = box.write(box.outside / "canary", "secret")
    assert box.fails(f"cat {canary}")
    assert box.out(f"cat {canary}", "--read", box.outside) == "secret"
    assert box.fails(f"echo x > {canary}", "--read", box.outside)
    box.out(f"printf x > {canary}", "--write", box.outside)
    assert canary.read_text() == "x"


@pytest.mark.parametrize("path", ["/new", "/usr/new", "/etc/new", "/dev/new", "/var/new"])
def test_the_system_and_the_root_are_read_only(box, path):
    assert box.fails(f"touch {path}")


def test_home_and_temporary_folders_are_private_and_empty(box):
    box.write(box.home / "notes")
    name = box.top.name
    listing = box.out(f"for d in ~ /tmp /run /dev/shm; do ls -A $d; touch $d/{name}; done; echo ~")
    assert listing == f"{box.home}\n"
    assert not any(os.path.exists(f"{d}/{name}") for d in (box.home, "/tmp", "/run", "/dev/shm"))
    assert box.out("ls -A /tmp") == ""


@pytest.mark.parametrize("start", ["home", "top", "/", "/etc"])
def test_home_and_above_are_no_workspace_unless_named(box, start):
    canary = box.write(box.home / "notes", "mine")
    folder = getattr(box, start, start)
    done = box.sh(f"cat {canary}", cwd=folder)
    assert done.outcome == {"kind": "exited", "code": 1}
    assert sum("no workspace" in line for line in done.stderr.splitlines()) == 1
    assert box.out(f"cat {canary}", "--workspace", box.home, cwd=folder) == "mine"


def test_workspace_modes(box):
    box.write("file", "text")
    assert box.out("cat file", "--workspace-mode", "read") == "text"
    assert box.fails("touch file", "--workspace-mode", "read")
    assert box.fails(f"cat {box.workspace}/file", "--workspace-mode", "none")


def test_grants_at_another_path(box):
    box.write(box.outside / "a", "A")
    box.write(box.outside / "b", "B")
    options = ["--read-at", box.outside, "/data/in", "--write-at", box.outside / "a", "/a"]
    assert box.out("cat /data/in/a /a; printf C > /a", *options) == "AA"
    assert (box.outside / "a").read_text() == "C"
    for hidden in (box.outside / "b", "/data/in/b"):
        assert box.out("cat /data/in/b", *options, "--hide", hidden) == ""


def test_masks_hide_files_and_folders_and_beat_every_grant(box):
    box.write(".key", "secret")
    box.write("keys/id", "secret")
    script = "cat .key keys/id; test -f .key"
    assert box.out(script) == "secretsecret"
    done = box.sh(script, "--hide", ".key", "--hide", "keys", "--read", ".key", "--write", "keys/id")
    assert (done.returncode, done.stdout) == (0, "")
    assert done.receipt["enforced"]["masks"] == [f"{box.workspace}/.key", f"{box.workspace}/keys"]
    assert box.fails("echo x > .key || rm .key || touch keys/new", "--hide", ".key", "--hide", "keys")
    assert (box.workspace / ".key").read_text() == "secret"


def test_a_mask_of_a_missing_path_leaves_nothing_on_the_host(box):
    assert box.out("ls -A", "--hide", "absent", "--hide", "deep/er/absent") == ""
    assert list(box.workspace.iterdir()) == []


def test_git_status_works_beside_a_mask(box):
    box.write(".key", "secret")
    box.git_init()
    assert "secret" not in box.out("git status && git stash list && test ! -c .key", "--hide", ".key")


@pytest.mark.parametrize("options", [[], ["--nested"]])
def test_the_folders_above_a_mask_stay_where_they_are(box, options):
    box.write("a/b/secret", "secret")
    options = [*options, "--hide", "a/b/secret"]
    for script in ("mv a c", "mv a/b a/c", "rm -rf a"):
        assert box.fails(script, *options)
    assert (box.workspace / "a/b/secret").read_text() == "secret"
    box.out("mv a c")


def test_files_still_move_through_a_pinned_folder(box):
    box.write("a/secret")
    box.write("file")
    box.out("python3 -c \"import os; os.rename('file', 'a/file')\"", "--hide", "a/secret")


@pytest.mark.user_only
def test_a_mask_in_a_closed_folder_holds_when_the_command_opens_it(box):
    box.write("a/b/secret", "canary")
    (box.workspace / "a/b").chmod(0)
    script, grant = "chmod 700 a/b; cat a/b/secret", ("--workspace-mode", "none", "--write", ".")
    assert "canary" not in box.sh(script, *grant, "--hide", "a/b/secret").stdout
    assert box.out(script, *grant) == "canary"


def test_grants_and_masks_follow_symlinks(box):
    box.write(box.outside / "real/file", "shown")
    box.write(box.outside / "real/secret", "secret")
    (box.outside / "link").symlink_to("real")
    link = box.outside / "link"
    assert box.out(f"cat {link}/file {link}/secret", "--read", link) == "shownsecret"
    script = f"cat {link}/file {link}/secret {box.outside}/real/secret"
    assert box.out(script, "--read", link, "--hide", link / "secret") == "shown"
    assert box.out(f"cat {link}/file", "--read", link / "file") == "shown"


def test_a_home_beneath_a_symlink(box):
    (box.top / "homes").symlink_to(box.top)
    home = box.top / "homes/home"
    assert box.out("cd; touch file; pwd; ls", env={"HOME": str(home)}) == f"{home}\nfile\n"


def test_a_symlink_in_the_workspace_grants_nothing(box):
    box.write(box.home / ".ssh/id", "canary")
    box.write(box.outside / "file", "canary")
    (box.workspace / "ssh").symlink_to(box.home / ".ssh")
    (box.workspace / "out").symlink_to(box.outside)
    assert box.fails("cat ssh/id || cat out/file")
    for option in ("--read", "--write", "--tmpfs"):
        done = box.sh("cat out/file", option, "out")
        assert done.outcome["kind"] == "refused" and "symlink" in done.stderr
    assert box.out("cat out/file", "--read", box.outside) == "canary"


def test_a_symlink_swapped_in_during_the_set_up_grants_nothing(box):
    box.write(box.outside / "file", "canary")
    box.write("data/file", "plain")
    (box.workspace / "other").symlink_to(box.outside)
    swap = "import ctypes, time\nc = ctypes.CDLL(None)\nwhile True: c.renameat2(-100, b'data', -100, b'other', 2); time.sleep(0.0002)"
    with ended(box.popen("python3", "-c", swap)):
        loop = 'for i in $(seq 150); do "$CORDON" run --read-at data /data -- cat /data/file || true; done'
        seen = box.host_sh(loop)
    assert "plain" in seen and "canary" not in seen


CREDENTIALS = [".ssh/id_ed25519", ".aws/credentials", ".netrc", ".claude/.credentials.json", ".config/gh/hosts.yml"]


@pytest.mark.parametrize("name", CREDENTIALS)
def test_credentials_stay_hidden_beneath_a_grant_until_named_exactly(box, name):
    path = box.write(box.home / name, "canary")
    box.write(box.home / "notes", "notes")
    script = f"cat {box.home}/notes {path}"
    for options in (["--read", box.home], ["--write", box.top], ["--workspace", box.home]):
        assert box.sh(script, *options).stdout == "notes"
    assert box.out(script, "--read", box.home, "--read", path) == "notescanary"


@pytest.mark.parametrize("layout", ["usual", "crowded", "moved"])
def test_every_credential_of_the_table_is_hidden(box, layout):
    folders = {"~": box.home, "$XDG_CONFIG_HOME": box.home / ".config", "$XDG_CACHE_HOME": box.home / ".cache"}
    folders |= {"$XDG_DATA_HOME": box.home / ".local/share", "$XDG_STATE_HOME": box.home / ".local/state"}
    patterns = [path.partition("/") for path in json.loads((TOP / "policies/credentials.json").read_text())["paths"]]
    moved = {base for base, _, _ in patterns if base.startswith("$") and (layout == "moved" or base not in folders)}
    folders |= {base: box.home / "moved" / base[1:] for base in moved}
    for base, _, rest in patterns:
        if base:
            box.write(folders[base] / rest / "secret", "canary")
    for number in range(600 if layout == "crowded" else 1):  # too many to list
        box.write(box.home / f"note{number}", "canary" if number == 0 else "")
    env = {base[1:]: str(folders[base]) for base in moved}
    # Unless the home itself is granted, only the rows of the names in it are looked at.
    for grants in ([box.home], [path for path in box.home.iterdir() if path.name in ("note0", "moved", ".cargo", ".m2", ".local")]):
        options = [word for path in grants for word in ("--read", path)]
        assert box.sh(f"grep -rl canary {box.home}", *options, env=env).stdout.split() == [str(box.home / "note0")]


def test_a_grant_inside_a_credential_folder_shows_nothing_else_of_it(box):
    box.write(box.home / ".ssh/id", "canary")
    known = box.write(box.home / ".ssh/known_hosts")
    assert box.out("ls ~/.ssh; ! touch ~/.ssh/new", "--write", box.home, "--read", known) == "known_hosts\n"


@pytest.mark.parametrize("variable", ["CODEX_HOME", "CLAUDE_CONFIG_DIR"])
def test_an_agents_folder_is_hidden_wherever_it_is(box, variable):
    box.write("agent/auth.json", "canary")
    assert box.out("cat agent/auth.json") == "canary"
    assert box.fails("cat agent/auth.json", env={variable: str(box.workspace / "agent")})


def test_a_credential_that_links_into_the_workspace_is_hidden_there(box):
    box.write("dotfiles/netrc", "canary")
    assert box.out("cat dotfiles/netrc") == "canary"
    (box.home / ".netrc").symlink_to(box.workspace / "dotfiles/netrc")
    assert box.out("cat dotfiles/netrc") == ""


def test_a_grant_of_the_whole_host_keeps_the_private_folders_and_devices(box):
    box.write(box.home / ".ssh/id", "canary")
    script = "test -d /var/lib && ls -A /tmp && ! test -e /dev/kmsg && ! cat ~/.ssh/id && echo > /dev/null && ! touch /x && echo ok"
    assert box.out(script, "--read", "/") == "ok\n"


def test_tmpfs(box):
    box.write("cache/old")
    assert box.out("ls cache; touch cache/new /scratch/new", "--tmpfs", "cache", "--tmpfs", "/scratch") == ""
    assert [path.name for path in (box.workspace / "cache").iterdir()] == ["old"]


def test_state_keeps_a_home_that_no_other_run_sees(box):
    box.out("echo kept > ~/file", "--state", "agent")
    assert box.out("cat ~/file", "--state", "agent") == "kept\n"
    assert box.fails("cat ~/file") and box.fails("cat ~/file", "--state", "other")
    assert box.out("find ~ -name file", "--read", box.home) == ""
    assert box.cordon("state", "list").stdout == "agent\nother\n"
    assert box.cordon("state", "remove", "agent").returncode == 0
    assert box.fails("cat ~/file", "--state", "agent")
    assert box.cordon("state", "remove", "../..").returncode == 125


def test_state_removal_takes_a_hostile_tree(box):
    canary = box.write(box.outside / "canary")
    script = f"import os\nos.chdir(os.environ['HOME'])\nos.symlink('{box.outside}', 'out')\nfor _ in range(10000): os.mkdir('d'); os.chdir('d')\nos.chmod(os.environ['HOME'] + '/d/d', 0)"
    assert box.run("--state", "deep", "--", "python3", "-c", script).returncode == 0
    assert box.cordon("state", "remove", "deep").returncode == 0
    assert box.cordon("state", "list").stdout == "" and canary.exists()


def test_user_changes_the_identity_inside_only(box):
    assert box.out("id -u; id -g; getent passwd 4242 | cut -d: -f6; touch f", "--user", "4242:77").split() == ["4242", "77", str(box.home)]
    assert (box.workspace / "f").stat().st_uid == box.uid


def test_devices(box):
    assert box.out("head -c 3 /dev/zero | wc -c; head -c 1 /dev/urandom > /dev/null") == "3\n"
    node = box.outside / "zero"
    if os.geteuid() == 0:
        os.mknod(node, 0o20666, os.makedev(1, 5))
    else:
        node = "/dev/zero"
    assert box.out(f"head -c 3 {node} | wc -c", "--device", node) == "3\n"
    assert box.sh("true", "--read", node).outcome["fix"] == "grant it with --device"
    if os.geteuid() == 0:
        assert box.fails(f"head -c 3 {node}", "--read", box.outside)


CONNECT = "python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('{}')\""


def test_a_host_socket_is_reached_only_when_granted(box):
    for folder in (box.outside, box.workspace):
        with socket.socket(socket.AF_UNIX) as server:
            path = folder / "socket"
            server.bind(str(path))
            server.listen()
            box.own(path)
            done = box.sh(CONNECT.format(path))
            assert done.outcome == {"kind": "exited", "code": 1}
            box.out(CONNECT.format(path), "--socket", path)
    own = "import socket as s; a = s.socket(s.AF_UNIX); a.bind('own'); a.listen(); s.socket(s.AF_UNIX).connect('own')"
    assert box.run("--", "python3", "-c", own).returncode == 0


@pytest.mark.needs_root
def test_a_read_grant_covers_the_mounts_beneath_it(box):
    sub = box.outside / "sub"
    sub.mkdir()
    prepare = f"mount -t tmpfs none {sub}; echo shown > {sub}/file"
    script = f"$CORDON run --read {box.outside} -- sh -c 'cat {sub}/file; ! touch {sub}/new'; $CORDON run --write {box.outside} -- touch {sub}/new"
    done = in_mount_namespace(box, prepare, script)
    assert (done.returncode, done.stdout) == (0, "shown\n"), done.stderr


@pytest.mark.root_only
def test_what_is_mounted_while_the_paths_are_read_is_shown(box):
    """As an automounter does. Cordon is held up as it opens the user's git config."""
    sub, log = box.outside / "sub", box.outside / "log"
    sub.mkdir()
    box.git_init()
    script = f"""strace -o {log} -P ~/.gitconfig -e trace=openat -e inject=openat:signal=STOP:when=1 $CORDON run --read {sub} -- cat {sub}/file &
        until grep -qs 'stopped by' {log}; do kill -0 $!; sleep 0.01; done
        mount -t tmpfs none {sub}; echo mounted >{sub}/file
        kill -CONT $(cat /proc/$!/task/$!/children); wait $!"""
    done = in_mount_namespace(box, "", script)
    assert (done.returncode, done.stdout) == (0, "mounted\n"), done.stderr


@pytest.mark.needs_root
def test_mounts_that_come_and_go_do_not_disturb_the_set_up(box):
    sub = box.outside / "sub"
    prepare = f"(while [ ! -e stop ]; do mkdir {sub}; mount -t tmpfs none {sub}; umount {sub}; rmdir {sub}; done) >/dev/null 2>&1 &"
    script = f"trap 'touch stop' EXIT; for i in $(seq 60); do $CORDON run --read {box.outside} -- sh -c '! touch {sub}/new 2>/dev/null'; done"
    done = in_mount_namespace(box, prepare, script)
    assert done.returncode == 0, done.stderr


@pytest.mark.needs_root
def test_a_partly_covered_proc_works_or_names_the_fix(box):
    done = in_mount_namespace(box, "mount --bind /dev/null /proc/uptime", "$CORDON run -- true")
    if box.is_root:
        assert done.returncode == 0, done.stderr
    else:
        assert done.returncode == 125 and "systempaths=unconfined" in done.stderr


def test_thousands_of_grants_and_arguments(box):
    folders = [box.outside / str(number) for number in range(2000)]
    for folder in folders:
        folder.mkdir()
    options = [word for folder in folders for word in ("--read", folder)]
    script = f"ls {box.outside} | wc -l; echo $#"
    done = box.run(*options, "--", "sh", "-c", script, "sh", *range(10_000))
    assert done.stdout.split() == ["2000", "10000"]


def test_names_with_newlines_and_invalid_utf8(box):
    folder = os.fsdecode(bytes(box.outside) + b"/a\n\xff,:b")
    os.mkdir(folder)
    box.own(folder)
    done = box.run("--write", folder, "--chdir", folder, "--", "touch", "made")
    assert done.returncode == 0 and os.path.exists(folder + "/made")
    refused = box.run("--read", folder + "\x1b[2J", "--", "true")
    assert refused.stderr.count("\n") == 1 and "\x1b" not in refused.stderr


def test_a_deleted_working_folder_is_a_clear_refusal(box):
    done = box.host("bash", "-c", f"mkdir gone; cd gone; rmdir ../gone; {box.program} run -- true")
    assert done.returncode == 125 and "deleted" in done.stderr


def test_a_hidden_symlink_cannot_be_pointed_elsewhere(box):
    box.write("real", "canary")
    (box.workspace / ".key").symlink_to("real")
    assert box.fails("rm .key", "--hide", ".key")
    box.out("rm .key")


def test_credential_variables_may_be_relative_or_lists(box):
    for name in "abc":
        box.write(name, name)
    env = {"KUBECONFIG": f"{box.workspace}/a:b", "NETRC": "/dev/null"}
    assert box.out("cat a b c; test -c /dev/null", env=env) == "c"


def test_a_mask_in_a_kept_home(box):
    box.out("echo canary > ~/token", "--state", "s")
    assert box.out("cat ~/token", "--state", "s", "--hide", "~/token") == ""
    assert box.out("cat ~/token", "--state", "s") == "canary\n"


def test_a_home_that_is_no_folder(box):
    box.out("test -c /dev/null && touch ~/file", env={"HOME": "/dev/null"})


@pytest.mark.parametrize("options", [[], ["--workspace-mode", "copy"], ["--allow", "example.com"]], ids=" ".join)
def test_a_name_that_is_not_utf8_is_hidden_whichever_program_runs(box, options):
    name = os.fsdecode(b"caf\xe9")
    box.write(name, "canary")
    assert box.out("cat caf*", *options) == "canary"
    assert box.out("cat caf*", *options, "--hide", name) == ""


def test_a_pipe_that_a_policy_extends_is_read_once(box):
    box.write(".key", "canary")
    box.write(box.outside / "policy.json", '{"extends": ["/dev/stdin"], "workspace": {"mode": "copy"}}')
    hide = '''echo '{"filesystem": {"hide": [".key"]}}' '''
    assert box.host_sh(f"{hide} | $CORDON run --policy {box.outside}/policy.json -- sh -c 'cat .key; echo ran'") == "ran\n"


@pytest.mark.parametrize("option", ["--policy ", "--policy=", "--ceiling "])
@pytest.mark.parametrize("mode", ["write", "copy"])
def test_a_policy_through_a_pipe_is_read_once(box, option, mode):
    box.write(".key", "canary")
    policy = '''<(echo '{"filesystem": {"hide": [".key"]}}')'''
    assert box.host_sh(f"$CORDON run --workspace-mode {mode} {option}{policy} -- sh -c 'cat .key; echo ran'") == "ran\n"
