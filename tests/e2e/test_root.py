"""A root caller's command has none of root's power, by either method."""

import os
import stat

import pytest
from scenes import in_mount_namespace

pytestmark = pytest.mark.root_only
# --device rules id-mapping out.
METHODS = {"mapped": [], "shielded": ["--device", "/dev/null"]}


@pytest.fixture(params=METHODS)
def method(request, box):
    options = METHODS[request.param]
    assert box.sh("true", *options).receipt["enforced"]["methods"]["root"] == request.param
    return options


def test_root_only_system_files_are_unreadable(box, method):
    # Canaries over /etc and /usr, in a mount namespace of the test's own.
    prepare = """
    for d in /etc/opt /usr/local/games; do
      mount -t tmpfs -o mode=755 none $d; cd $d
      echo public > public; echo canary > private; chmod 600 private
      echo canary > group; chmod 640 group; mkdir -m 700 closed; echo canary > closed/file
    done
    mount --bind /etc/opt/private /etc/issue; cd "$OLDPWD"; cd %s""" % box.workspace
    read = "cat /etc/issue /etc/opt/[pg]* /etc/opt/closed/file /usr/local/games/[pg]*"
    assert in_mount_namespace(box, prepare, read).stdout.count("canary") == 6
    done = in_mount_namespace(box, prepare, f"$CORDON run {' '.join(method)} -- {read}")
    assert done.stdout == "public\npublic\n", done.stderr


@pytest.mark.parametrize("check", ["-w /proc/sys/kernel/core_pattern", "-w /proc/sysrq-trigger", "-w /proc/sys/vm/drop_caches", "-r /etc/shadow"])
def test_roots_controls_are_out_of_reach(box, method, check):
    assert box.fails(f"test {check}", *method)
    if os.path.exists(check.split()[1]):
        box.host_sh(f"test {check}")


def test_root_only_proc_files_show_nothing(box, method):
    script = "head -c 1 /proc/vmallocinfo /proc/slabinfo /proc/pagetypeinfo /proc/timer_list -q | wc -c"
    assert int(box.host_sh(script)) > 0
    assert box.out(script, *method) == "0\n"


@pytest.mark.parametrize("path", ["/dev/null", "/dev/tty", "/proc/cpuinfo"])
def test_the_hosts_nodes_cannot_be_changed(box, method, path):
    mode = stat.S_IMODE(os.stat(path).st_mode)
    assert box.fails(f"chmod {mode:o} {path}", *method)  # the mode that it has, so no harm is done
    box.out(f"touch own; chmod {mode:o} own", *method)


def test_a_device_on_stdin_cannot_be_changed(box, method):
    node = box.outside / "null"
    os.mknod(node, stat.S_IFCHR | 0o600, os.makedev(1, 3))
    with node.open() as stdin:
        box.sh("python3 -c 'import os; os.fchmod(0, 0o666)'", *method, stdin=stdin)
    assert stat.S_IMODE(node.stat().st_mode) == 0o600


SETUID = [
    "open('f', 'w'); os.chmod('f', {})",
    "os.fchmod(os.open('f', os.O_CREAT), {})",
    "os.open('f', os.O_CREAT, {})",
    "os.mknod('f', 0o100000 | {})",
    "os.link('/proc/self/fd/%d' % os.open('.', os.O_TMPFILE | os.O_WRONLY, {}), 'f', src_dir_fd=0)",
]


@pytest.mark.parametrize("code", SETUID)
def test_no_setuid_file_is_left(box, method, code):
    def attempt(mode):
        (box.workspace / "f").unlink(missing_ok=True)
        return box.run(*method, "--", "python3", "-c", "import os; " + code.format(mode)).returncode

    assert attempt(0o4755) != 0 and attempt(0o2755) != 0
    assert attempt(0o755) == 0


def test_a_nested_namespace_leaves_no_file_capability_or_setuid_copy(box):
    set_capability = "import os, struct; open('f', 'w'); os.setxattr('f', 'security.capability', struct.pack('5I', 0x2000001, 128, 0, 0, 0))"
    assert box.fails(f'unshare -Ur python3 -c "{set_capability}"', "--nested")
    copy_up = "mkdir up work m; unshare -Urm sh -c 'mount -t overlay -o lowerdir=/usr/bin,upperdir=up,workdir=work x m && touch m/su'"
    box.sh(copy_up, "--nested")
    assert box.host_sh("find . -perm /6000") == ""
    box.out("unshare -Urm true", "--nested")


def test_root_builds_with_a_private_workspace_and_toolchain(box, method):
    box.home.chmod(0o700)
    box.workspace.chmod(0o700)
    box.write(box.home / "tools/bin/hello", "#!/bin/sh\necho hello > made\n", 0o700)
    assert box.run(*method, "--", "hello", env={"PATH": f"{box.home}/tools/bin:/usr/bin"}).returncode == 0
    made = (box.workspace / "made").stat()
    assert (made.st_uid, made.st_gid) == (0, 0)


def test_in_another_users_workspace_files_belong_to_that_user(box, method):
    box.write("file")
    box.git_init()
    box.host_sh("chown -R 4321:4322 . && chmod 700 .")
    assert box.out("id -u; touch made; git status --short", *method) == "0\n?? made\n"
    made = (box.workspace / "made").stat()
    assert (made.st_uid, made.st_gid) == (4321, 4322)


def test_a_file_system_without_id_mapping_falls_to_shielding_not_to_less(box):
    script = "cd $PWD; $CORDON run --receipt ../r.json -- sh -c 'touch made && ! test -r /etc/shadow'; stat -c %u made; grep -c shielded ../r.json"
    done = in_mount_namespace(box, f"mount -t ramfs none {box.workspace}; cd {box.workspace}", script)
    assert done.stdout == "0\n1\n", done.stderr


def test_root_without_its_capabilities_is_refused_with_the_fix(box):
    done = box.host("setpriv", "--bounding-set", "-sys_admin", box.program, "run", "--", "touch", "made")
    assert done.returncode == 125 and "ordinary user" in done.stderr
    assert not (box.workspace / "made").exists()


@pytest.mark.parametrize("options, created", [([], False), (["--nested"], True), (["--allow-syscall", "openat2"], True)])
def test_a_mode_that_the_filter_cannot_see_leaves_no_setuid_file(box, options, created):
    how = "(ctypes.c_uint64 * 3)(os.O_CREAT | os.O_WRONLY, 0o4755, 0)"
    code = f"import ctypes, os; os.mkdir('d'); ctypes.CDLL(None).syscall(437, -100, b'd/f', {how}, 24)"
    box.run(*options, "--", "python3", "-c", code)
    assert (box.workspace / "d/f").exists() == created
    assert box.host_sh("find . -perm /6000") == ""
    box.host_sh(f'rm -r d; python3 -c "{code}"; test -u d/f')


def test_a_limit_or_signal_that_comes_as_the_command_starts_is_not_lost(box):
    for _ in range(30):
        assert box.run("--timeout", "1ms", "--", "sleep", "600").outcome == {"kind": "timed_out"}


def test_under_sudo_the_users_home_is_no_workspace_and_keeps_its_credentials(box):
    box.write(box.outside / ".aws/credentials", "canary")
    box.write(box.outside / "notes", "notes")
    env = {"SUDO_UID": "4321", "SUDO_HOME": str(box.outside)}
    script = f"cat {box.outside}/notes {box.outside}/.aws/credentials"
    assert box.sh(script, cwd=box.outside, env=env).stdout == ""
    assert box.sh(script, "--read", box.outside, env=env).stdout == "notes"
    assert box.out(script, "--read", box.outside) == "notescanary"


def test_other_users_credentials_stay_hidden_from_a_grant_of_their_homes(box):
    prepare = "mount -t tmpfs none /home; mkdir -p /home/a/.ssh; echo canary > /home/a/.ssh/id; echo notes > /home/a/notes"
    done = in_mount_namespace(box, prepare, "$CORDON run --read /home -- cat /home/a/notes /home/a/.ssh/id")
    assert done.stdout == "notes\n"


def test_a_setgid_workspace(box):
    box.workspace.chmod(0o2775)
    box.out("mkdir d; chmod 755 d; cp -a d e; touch f; ! chmod g+s f && ! chmod u+s f")
    assert box.host_sh("find . -type f -perm /6000") == ""


def test_falling_to_shielding_loses_no_input(box):
    script = "mkfifo ../fifo; seq 1000 > ../fifo & $CORDON run -- wc -l < ../fifo"
    done = in_mount_namespace(box, f"mount -t ramfs none {box.workspace}; cd {box.workspace}", script)
    assert done.stdout == "1000\n", done.stderr


def test_a_program_linked_from_usr_local_bin(box):
    tool = box.write(box.outside / "tool", "#!/bin/sh\necho ran\n", 0o755)
    prepare = f"mount -t tmpfs -o mode=755 none /usr/local/bin; ln -s {tool} /usr/local/bin/linked"
    assert in_mount_namespace(box, prepare, "$CORDON run -- linked").stdout == "ran\n"
