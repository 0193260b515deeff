"""Every example of the README, the manual and the man pages, followed word for word."""

from dataclasses import replace

import pytest
from downloads import cached
from engines import private_engine
from example_projects import add_project, add_source
from harness import TOP
from manual import MAN_PAGES, PAGES, Block, blocks, example
from manual_runner import Reader
from packages import call, debian_root
from throwaway import example_lab, machine, staged  # noqa: F401

pytestmark = pytest.mark.xdist_group("examples")
INSTALL = TOP / "docs/install.md"
CODEX, SANDBOX_RUNTIME = "0.177.4", "0.0.84"  # docs/agents.md names these versions


def own_blocks(page):
    """Those that no other test has taken."""
    return [block for block in blocks(page) if "test" not in block.tags and block.language != "text"]


@pytest.fixture(scope="module")
def docker():
    """It holds a debian:12 that has a shell and coreutils."""
    root = debian_root("bookworm", "base-files", "bash", "coreutils", "dash", "grep", "sed")
    with private_engine("docker") as engine:
        call("tar", "-cf", engine.folder / "debian.tar", "-C", root, ".")
        engine.call("import", engine.folder / "debian.tar", "debian:12")
        yield engine


def agent_programs():
    """The folder of `codex` and `srt`, as `npm install -g` leaves them. They run with no login."""

    def install(prefix):
        packages = [f"@openai/codex@{CODEX}", f"@anthropic-ai/sandbox-runtime@{SANDBOX_RUNTIME}"]
        call("npm", "install", "--global", "--silent", "--ignore-scripts", "--prefix", prefix, *packages)

    return cached(f"agents-{CODEX}-{SANDBOX_RUNTIME}", install) / "bin"


@pytest.mark.parametrize("page", [p for p in PAGES + MAN_PAGES if p != INSTALL and own_blocks(p)], ids=lambda page: page.name)
def test_page(machine, staged, page, request):
    examples = own_blocks(page)
    text = "".join(block.text for block in examples)
    machine.install(staged)
    add_project(machine, text)
    if "docker " in text:
        engine = request.getfixturevalue("docker")
        engine.admit(machine.box.uid)
        machine.as_root('ln -s "$1" /run/docker.sock && ln -sf "$2"/bin/* /usr/local/bin', engine.socket, engine.folder)
        # The engine is outside the machine, and has to find Cordon's init.
        machine.box.env["PATH"] = f"{staged}/usr/local/bin:{machine.box.env['PATH']}"
    if "codex " in text:
        machine.box.env["PATH"] += f":{agent_programs()}"
    Reader(machine.box).follow(examples)


@pytest.mark.user_only
def test_from_a_fresh_clone_to_each_installation(machine):
    """The README's two commands, and then docs/install.md. `tools/test` runs only a few tests."""
    box = machine.box
    add_source(machine, box.workspace)
    box.env["PYTEST_ADDOPTS"] = "-k test_outcomes"
    machine.as_root("mkdir -p /etc/apparmor.d/abi && touch /etc/apparmor.d/abi/4.0")
    installing = own_blocks(INSTALL)
    first = replace(installing[0], page=TOP / "README.md", text=example("two-commands"))
    output = Reader(box).follow([first, *installing], timeout=2400)
    assert "On branch main" in output and " passed, 0 failed" in output
    box.host_sh("""for program in /usr/bin/cordon /usr/local/bin/cordon; do $program verify -- true; done
        grep -q /usr/local/ /etc/apparmor.d/cordon.usr.local && man -w cordon-run
        sudo ninja -C build uninstall && test ! -e /usr/local/bin/cordon""")


WRONG = [
    ("sh", "cordon run -- false && true\ntrue\n"),
    ("sh", "cordon run --no-such-option -- true | cat\n"),
    ("console", "$ cordon run -- echo one\ntwo\n"),
    ("json", '{"limits": {"memroy": "2G"}}'),
    ("json", '{"stages": [{"name": "test", "rnu": "true"}]}'),
    ("json", '{"command": ["true"], "stdni": ""}'),
    ("json", '"network": {"raeched": []}'),
    ("c", "#include <cordon/cordon.h>\nint cordon_version(void);\n"),
    ("python", "raise SystemExit(1)"),
    ("js", "process.exit(1)"),
]


@pytest.mark.user_only
def test_a_wrong_example_fails(machine, staged):
    machine.install(staged)
    add_project(machine)
    reader = Reader(machine.box)
    for language, text in WRONG:
        with pytest.raises(AssertionError, match="wrong.md:1"):
            reader.follow([Block(TOP / "wrong.md", 1, language, {}, text)])
