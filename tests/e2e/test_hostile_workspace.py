"""What a workspace holds, or an earlier command left in it, never widens a sandbox."""

import json

import pytest


@pytest.mark.parametrize("link", ["/proc/self/cwd", "/proc/self/root", "/proc/thread-self/cwd"])
def test_a_start_folder_that_leads_through_proc_stays_inside(box, link):
    box.write(box.outside / "file", "canary")
    (box.workspace / "build").symlink_to(link)
    script = f"cat ../outside/file .{box.outside}/file"
    assert "canary" not in box.sh(script, "--chdir", "build").stdout
    assert "canary" in box.host("sh", "-c", f"cd -P build; {script}").stdout


@pytest.mark.parametrize("target, options", [(".git/hooks", ["--write"]), (".git/config", ["--read"]), (".", ["--workspace-mode", "read", "--write"])])
def test_a_symlink_cannot_lead_a_grant_to_what_is_closed(box, target, options):
    box.git_init()
    (box.workspace / "out").symlink_to(target)
    assert box.sh("true", *options, "out").outcome["kind"] == "refused"
    box.out("true", *options, target)


def test_a_granted_symlink_stays_what_it_is(box):
    box.write("real/file")
    (box.workspace / "conf").symlink_to("real")
    assert box.fails("rm conf || touch conf/new", "--read", "conf")
    box.out("rm conf")


def test_long_chains_and_lists_cost_little(box):
    for number in range(39):
        (box.workspace / (f"l{number}" if number else ".venv")).symlink_to(f"l{number + 1}" + "/." * 2000)
    box.write("l39/bin/python")
    box.git_init()
    box.write(".gitmodules", "".join(f'[submodule "{n}"]\npath = {n}{"/a" * 2000}\n' for n in range(250)))
    assert box.host("prlimit", "--as=100000000", "--cpu=5", box.program, "run", "--", "true").returncode == 0


@pytest.fixture
def embedded(box):
    """A submodule that keeps its .git in its own tree."""
    box.write("lib/code")
    box.git_init(box.workspace / "lib")
    box.host_sh("git init -q . && git submodule add -q https://example.com/lib lib")
    return box


@pytest.mark.parametrize("trick", [": > .gitmodules", "chmod 0 lib"])
def test_one_run_cannot_hide_a_submodule_from_the_next(embedded, trick):
    embedded.out(trick)
    assert embedded.fails("chmod 700 lib; echo x >> lib/.git/config")


def test_a_missing_include_cannot_be_supplied(box):
    box.git_init()
    box.host_sh("git config include.path ../conf/local")
    for script in ("mkdir conf; cp evil conf/local; chmod 500 conf", "mkdir -p other; cp evil other/local; ln -s other conf"):
        box.write("evil", "[core]\nfsmonitor = evil\n")
        assert "made-in-sandbox" in box.sh(script).stderr
        assert box.host("git", "config", "core.fsmonitor").stdout == ""
        box.host_sh("chmod -R u+w .; rm -rf conf")


def test_closing_git_does_not_keep_a_planted_file(box):
    box.git_init()
    box.out("echo ../x > .git/commondir; chmod 0 .git", "--git", "write")
    assert not (box.workspace / ".git/commondir").exists()


def test_an_include_that_is_a_fifo_is_refused(box):
    box.git_init()
    box.host_sh("git config include.path ../fifo; mkfifo fifo")
    assert box.sh("true", "--git", "write").outcome["kind"] == "refused"


def test_what_a_nested_sandbox_moves_forges_no_receipt(box):
    box.write("out/keep")
    box.write("move.py", """import ctypes, os, platform
libc, here = ctypes.CDLL(None), os.open('.', os.O_RDONLY)
assert libc.unshare(0x10020000) == 0 and libc.mount(b'x', b'/tmp', b'tmpfs', 0, None) == 0
os.chdir('/tmp')
assert libc.syscall(155 if platform.machine() == 'x86_64' else 41, b'.', b'.') == 0 and libc.umount2(b'.', 2) == 0
os.rename('out', 'old', src_dir_fd=here, dst_dir_fd=here)""")
    script = "mkdir new && echo forged > new/r.json && python3 move.py && mv new out"
    done = box.cordon("run", "--nested", "--receipt", "out/r.json", "--", "sh", "-c", script)
    assert done.returncode == 0, done.stderr
    assert json.loads((box.workspace / "out/r.json").read_text())["outcome"]["kind"] == "exited"


@pytest.mark.parametrize("name, made", [("local", "local.made-in-sandbox"), ("other", "other")])
def test_apply_does_not_supply_a_missing_include(box, name, made):
    box.git_init()
    box.host_sh("git config include.path ../local")
    box.out(f"touch {name}", "--changes", box.outside / "kept")
    assert box.cordon("apply", box.outside / "kept").returncode == 0
    assert {path.name for path in box.workspace.iterdir()} == {".git", made}
