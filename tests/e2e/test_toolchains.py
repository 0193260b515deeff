"""What PATH brings into a sandbox, and what it does not. tests/slow/test_projects.py has real ones."""

import pytest
from toolchains import on_path, program


def test_a_path_entry_never_exposes_a_whole_home(box):
    box.write(box.home / "notes", "canary")
    box.write(box.home / "lib/notes", "canary")
    box.write(box.home / ".local/share/app/notes", "canary")
    program(box, box.home / "bin/one")
    program(box, box.home / ".local/bin/two")
    env = on_path(box, box.home, box.top, "/", box.home / "bin", box.home / ".local/bin")
    assert box.out(f"one; two; ! grep -r canary {box.top}", env=env) == "ran\nran\n"


def test_a_prefix_brings_its_libraries_and_nothing_else(box):
    box.write(box.outside / "lib/data", "library")
    box.write(box.outside / "notes", "canary")
    program(box, box.outside / "bin/tool", f"cat {box.outside}/lib/data")
    script = f"tool && ! cat {box.outside}/notes && ! touch {box.outside}/bin/new"
    assert box.out(script, env=on_path(box, box.outside / "bin")) == "library"


def test_a_linked_program_brings_only_itself(box):
    box.write(box.outside / "notes", "canary")
    (box.home / "bin").mkdir()
    (box.home / "bin/tool").symlink_to(program(box, box.outside / "tool"))
    (box.home / "bin/notes").symlink_to(box.outside / "notes")
    assert box.out(f"tool; ls {box.outside}", env=on_path(box, box.home / "bin")) == "ran\ntool\n"


def test_all_of_a_pyenv_root_comes_with_its_shims(box):
    root = box.home / ".pyenv"
    program(box, root / "versions/3.99/bin/python3", "echo 3.99")
    program(box, root / "shims/python3", f"exec {root}/versions/3.99/bin/python3")
    assert box.out("python3", env=on_path(box, root / "shims")) == "3.99\n"


def python_prefix(box, root):
    box.write(root / "lib/os.py")
    box.write(root / "include/Python.h")
    return program(box, root / "bin/python3", "echo real")


@pytest.mark.parametrize("activated", [True, False])
def test_a_virtualenv_in_the_workspace_leads_only_to_an_interpreter(box, activated):
    box.write(".venv/pyvenv.cfg")
    box.write(".venv/bin/activate")
    link = box.workspace / ".venv/bin/python"
    env = on_path(box, link.parent) if activated else {}
    link.symlink_to(python_prefix(box, box.home / "python"))
    assert box.out(".venv/bin/python", env=env) == "real\n"
    link.unlink()
    box.write(box.outside / "lib/notes")
    link.symlink_to(program(box, box.outside / "bin/private"))
    assert box.fails(f"ls {box.outside}", env=env)


def test_a_path_entry_that_the_workspace_redirects_grants_nothing(box):
    program(box, box.outside / "bin/private")
    (box.workspace / "tools").symlink_to(box.outside / "bin")
    assert box.fails("private", env=on_path(box, box.workspace / "tools"))
    assert box.out("private", env=on_path(box, box.outside / "bin")) == "ran\n"


def test_finding_toolchains_executes_nothing(box):
    for name in ("python3", "cargo", "go", "node", "java", "git", "getent"):
        program(box, f"bin/{name}", f"touch {box.outside}/ran")
    box.git_init()
    env = on_path(box, box.workspace / "bin", "bin", ".")
    assert box.run("--git", "write", "--", "/bin/true", env=env).returncode == 0
    assert not (box.outside / "ran").exists()


@pytest.mark.parametrize(
    "tool, cache, credential",
    [
        ("cargo", ".cargo/registry", ".cargo/credentials.toml"),
        ("npm", ".npm/_cacache", ".npmrc"),
        ("python3", ".cache/pip", ".pypirc"),
        ("uv", ".cache/uv", ".local/share/uv/credentials/a"),
        ("go", "go/pkg/mod", ".netrc"),
        ("mvn", ".m2/repository", ".m2/settings.xml"),
        ("gradle", ".gradle/caches", ".gradle/gradle.properties"),
        ("ccache", ".cache/ccache", ".cache/other/a"),
    ],
)
def test_packages_are_usable_writes_are_thrown_away_and_credentials_stay_out(box, tool, cache, credential):
    program(box, box.outside / f"bin/{tool}")
    package = box.write(box.home / cache / "a/package", "old\n")
    box.write(box.home / ".cache/pip/other")
    box.write(box.home / credential, "canary")
    script = f"cd ~/{cache}; cat a/package; echo new > a/package; mkdir b; touch ../lock; cat a/package; ! grep -r canary ~"
    assert box.out(script, env=on_path(box, box.outside / "bin")) == "old\nnew\n"
    assert package.read_text() == "old\n" and not (box.home / cache / "b").exists()


def test_cargos_settings_come_without_their_tokens(box):
    home = box.outside / "cargo"
    program(box, home / "bin/cargo")
    box.write(home / "config.toml", '[build]\njobs = 3\n[registries.own]\nindex = "https://canary@example.com/"\ntoken = "canary"\n')
    env = {**on_path(box, home / "bin"), "CARGO_HOME": str(home)}
    assert box.out("cat $CARGO_HOME/config.toml", env=env) == '[build]\njobs = 3\n[registries.own]\nindex = "https://example.com/"\n'


def test_the_uid_has_an_account_and_a_home(box):
    assert box.out("id -un; getent passwd $(id -u) | cut -d: -f6; test -d ~").split() == [box.env["USER"], str(box.home)]


def test_python_has_shared_memory_terminals_and_an_event_loop(box):
    code = "import asyncio, multiprocessing as m, pty; pty.openpty(); asyncio.run(asyncio.sleep(0)); print(m.Pool(2).map(abs, [-1]))"
    assert box.run("--", "/usr/bin/python3", "-c", code).stdout == "[1]\n"


def test_sanitizers_and_debuggers(box):
    box.write("leak.c", "#include <stdlib.h>\nint main(void) { return !malloc(7); }")
    box.out("cc -g -fsanitize=address leak.c -o leak && cc -g leak.c -o plain")
    assert "7 byte(s) leaked" in box.sh("./leak").stderr
    session = box.sh("gdb -batch -ex 'break main' -ex run -ex continue ./plain")
    assert "Breakpoint 1, main" in session.stdout and "exited normally" in session.stdout
    assert "randomization" not in session.stderr
