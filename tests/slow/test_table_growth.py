"""A plain start does no work for each row of the tables in policies/."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, TOP
from toolchains import on_path, program

pytestmark = pytest.mark.xdist_group("table_growth")
COPIES = range(99)


def renamed(name, number):
    """The like of a path, a variable or a key, for a tool that is not installed."""
    return re.sub(r"^(~/|\$XDG_\w+/|/(?:[^/]+/)*)?(\$?[^/*]+)", rf"\1\2_x{number}", name)


def with_copies(names):
    return [*names, *(renamed(name, number) for name in names for number in COPIES)]


def copies_of(rows):
    def copy(value, number):
        return renamed(value, number) if isinstance(value, str) else [renamed(name, number) for name in value]

    own = {"name", "at", "marks", "programs", "variable"}
    return [{key: copy(value, number) if key in own else value for key, value in row.items()} for row in rows for number in COPIES]


def enlarged_tables():
    tables = {name: json.loads((TOP / f"policies/{name}.json").read_text()) for name in ("syscalls", "toolchains", "credentials", "settings")}
    toolchains = tables["toolchains"]
    toolchains["roots"][:0] = copies_of(toolchains["roots"][:-1])  # the last is for any prefix
    toolchains["homes"] += copies_of(toolchains["homes"])
    tables["credentials"]["paths"] = with_copies(tables["credentials"]["paths"])
    formats = tables["settings"]["formats"].values()
    for lists in (toolchains["variables"], *formats, *(one["places"] for one in formats)):
        lists.update({key: with_copies(names) for key, names in lists.items() if isinstance(names, list)})
    return tables


@pytest.fixture(scope="module")
def large_cordon():
    """The built program, linked again with the larger tables."""
    folder = Path(tempfile.mkdtemp(prefix="test-tables-", dir="/var/tmp"))
    folder.chmod(0o755)
    for name, table in (tables := enlarged_tables()).items():
        (folder / name).write_text(json.dumps(table))
    inputs = [*(folder / name for name in tables), *TOP.glob("policies/builtin/*.json")]
    subprocess.run([sys.executable, TOP / "tools/embed_policies.py", folder / "tables.cpp", *inputs], check=True)
    subprocess.run(["c++", "-std=c++20", "-fPIE", f"-I{TOP}/src", "-c", "tables.cpp"], cwd=folder, check=True)
    link = shlex.split(subprocess.check_output(["ninja", "-t", "commands", "-s", "cordon"], cwd=BUILD, text=True))
    swapped = {"cordon": folder / "cordon", "src/libtables.a": folder / "tables.o"}
    subprocess.run([swapped.get(word, word) for word in link], cwd=BUILD, check=True)
    assert (folder / "cordon").stat().st_size > (BUILD / "cordon").stat().st_size + 1_000_000
    yield folder / "cordon"
    shutil.rmtree(folder)


def calls_of(box, cordon, env):
    """The calls on files. How often the others are made depends on which process runs first."""
    trace = box.top / "trace"
    done = box.host("strace", "-o", trace, "-e", "trace=%file,getdents64", cordon, "run", "--", "true", env=env)
    assert done.returncode == 0, done.stderr
    return trace.read_text().splitlines()


@pytest.fixture
def env(box):
    """That of a developer with a few tools, in a project."""
    for name in (".config/other", ".cache/pip/a", ".local/share/other", ".cargo/registry/a", ".npm/_cacache/a"):
        box.write(box.home / name)
    box.write(box.home / ".npmrc", "registry=https://mirror.test/\n")
    box.write(box.outside / "sdk/lib/node_modules/a")
    for name in ("node", "npm", "cargo"):
        program(box, box.outside / "sdk/bin" / name)
    box.write("package.json", "{}")
    box.git_init()
    env = on_path(box, box.outside / "sdk/bin")
    calls_of(box, box.program, env)  # a first run may make Cordon's own folders
    return env


def test_tables_a_hundred_times_larger_add_few_calls(box, large_cordon, env):
    usual, large = (calls_of(box, cordon, env) for cordon in (box.program, large_cordon))
    print(f"{len(usual)} calls, and {len(large)} with the larger tables")
    # A few more folders are listed. One call a row would make thousands.
    assert len(large) <= len(usual) + 60


def instructions_of(box, cordon, env):
    """Those that find the facts of the host, which is all that reads the tables."""
    profile = box.top / "profile"
    done = box.host(
        "valgrind", "--tool=callgrind", "--toggle-collect=cordon::gather_facts*", f"--callgrind-out-file={profile}.%p", cordon, "run", "--", "true", env=env
    )
    counts = [int(count) for count in re.findall(r"Collected : (\d+)", done.stderr)]
    assert counts, done.stderr
    return max(counts)


def test_tables_a_hundred_times_larger_add_few_instructions(box, large_cordon, env):
    usual, large = (instructions_of(box, cordon, env) for cordon in (box.program, large_cordon))
    print(f"{usual} instructions, and {large} with the larger tables")
    # An absent credential in a folder that is shown, such as /usr, still has to be watched for.
    assert 0 < large < 3 * usual
