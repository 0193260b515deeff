"""A folder that others share, or that is someone's home, is a workspace only if it is named."""

import json

import pytest
from harness import ORDINARY_UID
from scenes import in_mount_namespace


def workspace_in(box, folder, *options, **env):
    done = box.cordon("policy", *options, cwd=folder, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["workspace"].get("path")


@pytest.mark.parametrize("folder", ["/tmp", "/var/tmp", "/dev/shm"])
def test_the_hosts_temporary_folders(box, folder):
    assert workspace_in(box, folder, HOME="/home/elsewhere") is None
    assert workspace_in(box, folder, "--workspace", folder) == folder


@pytest.mark.parametrize("mode", [0o1777, 0o1770, 0o777])
def test_a_folder_that_others_may_write(box, mode):
    box.write("file", "canary")
    assert box.out(f"cat {box.workspace}/file") == "canary"
    box.workspace.chmod(mode)
    done = box.sh(f"cat {box.workspace}/file")
    assert done.stdout == "" and "shared" in done.stderr and "--workspace" in done.stderr


def test_a_checkout_may_be_open_to_all_unless_it_is_sticky(box):
    box.git_init()
    box.workspace.chmod(0o777)
    assert workspace_in(box, box.workspace) == str(box.workspace)
    box.workspace.chmod(0o1777)
    assert workspace_in(box, box.workspace) is None


@pytest.mark.parametrize(
    "name, value",
    [("TMPDIR", "project"), ("XDG_RUNTIME_DIR", "project"), ("XDG_RUNTIME_DIR", "."), ("SSH_AUTH_SOCK", "project/agent"), ("TMUX", "project/a,1,0")],
)
def test_a_folder_that_the_session_uses(box, name, value):
    assert workspace_in(box, box.workspace, **{name: str(box.top / value)}) is None
    assert workspace_in(box, box.workspace, **{name: str(box.outside / value)}) == str(box.workspace)


def test_tmuxs_own_folder(box):
    folder = box.outside / f"tmux-{box.uid}"
    tmux = f"TMUX_TMPDIR={box.outside} tmux -f /dev/null"
    box.host_sh(f"{tmux} new-session -d cat", env={"SHELL": "/bin/sh"})
    try:
        escape = f"{tmux} run-shell 'touch {box.outside}/escaped'"
        assert workspace_in(box, folder) is None
        assert box.fails(escape, "--nested", cwd=folder) and not (box.outside / "escaped").exists()
        box.host_sh(f"{escape}; rm {box.outside}/escaped")
    finally:
        box.host_sh(f"{tmux} kill-server")


@pytest.mark.needs_root
def test_runtime_folders(box):
    folders = f"/run/user/{box.uid} /run/user/{box.uid}/gnupg /run/dbus /run/media/disk"
    script = f"for f in {folders}; do cd $f; $CORDON policy | jq -r .workspace.path; done"
    done = in_mount_namespace(box, f"mount -t tmpfs -o mode=755 none /run; mkdir -p {folders}", script)
    assert done.stdout.split() == ["null", "null", "null", "/run/media/disk"], done.stderr


def test_a_command_cannot_make_its_symlink_count_in_a_ceiling(box):
    box.write(box.outside / "file", "canary")
    # Nothing above the planted link could be a workspace.
    box.top.chmod(0o1777)
    box.out(f"ln -s {box.outside} link; chmod +t .; mkdir .ssh")
    for entry, outcome in ((box.workspace / "link", "refused"), (box.outside, "exited")):
        ceiling = box.write(box.home / "ceiling.json", json.dumps({"filesystem": {"read": [str(entry)]}}))
        assert box.sh("true", "--ceiling", ceiling, "--read", box.outside, cwd="/").outcome["kind"] == outcome


def as_directory_user(box, home, script):
    """The ordinary uid has an account that only NSS knows, as with LDAP."""
    record = {"userName": "tester", "uid": ORDINARY_UID, "gid": ORDINARY_UID, "homeDirectory": str(home)}
    prepare = f"""chown -R {ORDINARY_UID} {home}
        mount -t tmpfs -o mode=755 none /run; mkdir /run/userdb
        echo '{json.dumps(record)}' >/run/userdb/tester.user; ln -s tester.user /run/userdb/{ORDINARY_UID}.user
        echo 'passwd: files systemd' >/run/nsswitch.conf; mount --bind /run/nsswitch.conf /etc/nsswitch.conf
        getent passwd {ORDINARY_UID} >/dev/null"""
    sudo = f"export SUDO_UID={ORDINARY_UID}\n" if box.is_root else ""
    done = in_mount_namespace(box, prepare, sudo + script)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.needs_root
def test_a_directory_users_home_under_sudo_or_with_home_moved(box):
    home = box.outside / "homes/tester"
    for name, text in {".aws/credentials": "canary", "notes": "notes", "project/file": "work"}.items():
        box.write(home / name, text)
    read = f"-- cat {home}/notes {home}/.aws/credentials {home}/project/file"
    script = f"""
        cd {home}; $CORDON run {read} || echo .
        $CORDON run --workspace . {read} || echo .
        cd project; $CORDON run {read} || echo .
        $CORDON run --read / --read {home} {read} || echo .
        $CORDON run --read {home}/.aws/credentials {read} || echo ."""
    assert as_directory_user(box, home, script).split() == [".", "noteswork.", "work.", "noteswork.", "canarywork."]


@pytest.mark.needs_root
def test_a_home_that_no_database_knows(box):
    box.write(".ssh/id", "canary")
    if box.is_root:
        assert box.out("cat .ssh/id") == "canary"  # root's home is known, and is elsewhere
        box.host_sh(f"chown -R {ORDINARY_UID} .")
    assert workspace_in(box, box.workspace) is None
    assert box.out("ls -A . .ssh", "--workspace", ".").split() == [".:", ".ssh", ".ssh:"]


def test_a_plain_start_asks_no_directory(box):
    def programs(**env):
        trace = box.outside / "trace"
        box.host("strace", "-fo", trace, "-e", "trace=execve", box.program, "run", "true", env=env)
        return trace.read_text()

    assert "true" in programs() and "getent" not in programs()
    if box.is_root:
        assert "getent" in programs(SUDO_UID=str(ORDINARY_UID))
