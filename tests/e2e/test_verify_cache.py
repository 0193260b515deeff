"""What `cordon verify` keeps for the next time, and that no verdict depends on it."""

import os
import random
import shutil
import signal
import time

import pytest
from harness import ended, require
from verifying import verify, write_all, write_checks

STAMP = "mkdir -p deps && cat lock > deps/installed && date +%s%N | tee deps/stamp ~/stamp > /tmp/stamp"
SHOW = "cat deps/installed; cmp deps/stamp ~/stamp && cmp deps/stamp /tmp/stamp && cat deps/stamp"


def project(box, setup=STAMP, stage=SHOW, **keys):
    write_all(box, {"lock": "one\n", "src/code": "1\n", ".gitignore": "deps\n"})
    write_checks(box, stage, setup=[{"name": "install", "run": setup}], **keys)
    box.git_init()


def entries(box, **options):
    return [line.split("\t") for line in box.host_sh("$CORDON cache list", **options).splitlines()]


def cache_folder(box):
    return box.home / ".cache/cordon/verify"


def test_setup_is_kept_until_something_that_it_read_changes(box):
    project(box)
    first = verify(box).expect("pass")
    box.write("src/code", "2\n")
    second = verify(box).expect("pass")
    assert (first["cache"]["setup"], second["cache"]["setup"]) == (False, True)
    assert second.out == first.out
    assert [stage["cached"] for stage in second["stages"]] == [True, False]
    assert second["identity"]["digest"] != first["identity"]["digest"]
    assert verify(box, "--no-cache").expect("pass").out != first.out
    box.write("lock", "two\n")
    assert verify(box).expect("pass").out.startswith("two\n")
    box.write("lock", "one\n")
    assert verify(box).out == first.out


@pytest.mark.parametrize(
    "setup, change",
    [
        ("cat src/code", "echo 2 > src/code"),
        ("ls src", "touch src/new"),
        ("test -e src/new && echo yes; true", "touch src/new"),
        ("test -x src/code && echo yes; true", "chmod +x src/code"),
        ("readlink src/link", "ln -sfn other src/link"),
        ("ln src/code linked && cat linked", "echo 2 > src/code"),
        ("mv src moved && cat moved/code", "echo 2 > src/code"),
        ("cat src/code && touch -a -d 1999-01-01 src/code", "echo 2 > src/code"),
        ("cat node_modules/a", "echo 2 > node_modules/a"),
        ("cat ../outside/granted", "echo 2 > ../outside/granted"),
        ("git rev-parse HEAD", "git commit -q --allow-empty -m more"),
    ],
)
def test_each_kind_of_input_counts(box, setup, change):
    write_all(box, {"node_modules/a": "1\n", box.outside / "granted": "1\n", "src/code": ""})
    box.host_sh("ln -s code src/link && mkdir ~/.config ~/.config/git && echo node_modules > ~/.config/git/ignore")
    project(box, f"({setup}) > ~/seen", "cat ~/seen")
    before = verify(box, "--read", box.outside).expect("pass")
    assert verify(box, "--read", box.outside)["cache"]["setup"]
    box.host_sh(change)
    assert verify(box, "--read", box.outside).expect("pass").out != before.out


def test_variables_and_settings_count(box):
    project(box, 'echo "$WHICH $TZ" > ~/seen', "cat ~/seen")
    for which, zone in ("a", "UTC"), ("b", "UTC"), ("b", "CET"):
        assert verify(box, "--env", "WHICH", env={"WHICH": which, "TZ": zone}).out == f"{which} {zone}\n"


def test_what_setup_removes_or_alters_is_kept_too(box):
    project(box, "rm src/code && echo more >> lock && ln -s lock link && mkdir -m 700 empty", "ls -A src; cat link; stat -c %a empty")
    first, second = verify(box).expect("pass"), verify(box).expect("pass")
    assert second["cache"]["setup"] and second.out == first.out == "one\nmore\n700\n"


def test_what_later_stages_write_is_never_kept(box):
    project(box, stage="ls deps ~ /tmp | grep planted; touch deps/planted ~/planted /tmp/planted")
    reports = [verify(box).expect("pass") for _ in range(2)]
    assert reports[1]["cache"]["setup"] and reports[1].out == ""


def test_a_failed_setup_is_not_kept(box):
    project(box, STAMP + " && false")
    verify(box).expect("not_run", "dependencies_missing")
    assert entries(box) == []


def test_a_change_may_use_the_setup_of_the_base_but_not_the_reverse(box):
    project(box)
    box.write("src/code", "2\n")
    first = verify(box, "--base", "main").expect("pass")
    assert first["cache"] == {"setup": True, "build": False, "base_results": False}
    box.write("lock", "two\n")
    own = verify(box, "--base", "main").expect("pass")
    assert own["cache"] == {"setup": False, "build": False, "base_results": True}
    assert verify(box, "--base", "main").out == own.out
    box.write("src/code", "3\n")
    assert verify(box, "--base", "main").out != own.out


def test_a_symlink_in_a_change_leads_nothing_out_of_the_copy(box):
    project(box, "mkdir -p ~/deps deps/deep && echo a > deps/deep/file", "true")
    verify(box).expect("pass")
    box.host_sh(f"ln -s {box.outside} deps; : > .gitignore")
    verify(box)
    assert list(box.outside.iterdir()) == []


def test_a_kept_setup_cannot_slip_past_the_guard_on_tests(box):
    box.write("tests/a", "")
    project(box, "echo 'import os' > conftest.py", "true")
    box.write("src/code", "2\n")
    for options in [], [], ["--no-cache"]:
        verify(box, "--base", "main", *options).expect("fail", "masked_failure")


def test_services_see_a_kept_setup(box):
    serve = "cd deps && exec python3 -m http.server 8000"
    fetch = "python3 -c \"import urllib.request as u; print(u.urlopen('http://web:8000/installed').read())\""
    project(box, stage=fetch, services=[{"name": "web", "run": serve, "port": 8000}])
    verify(box).expect("pass")
    second = verify(box).expect("pass")
    assert second["cache"]["setup"] and "one" in second.out


@pytest.mark.parametrize("why", ["secret", "write", "in the workspace", "open to others"])
def test_nothing_is_kept_where_that_would_be_unsafe(box, why):
    project(box)
    options = {"secret": ["--secret", "TOKEN"], "write": ["--write", box.outside]}.get(why, [])
    env = {"TOKEN": "canary-value", **({"XDG_CACHE_HOME": str(box.workspace / "deps")} if why == "in the workspace" else {})}
    if why == "open to others":
        box.host_sh("mkdir -p -m 777 ~/.cache/cordon/verify")
    verify(box, *options, env=env).expect("pass")
    assert entries(box, env=env) == []


def test_no_sandbox_sees_the_cache(box):
    project(box)
    verify(box).expect("pass")
    box.write(box.home / ".cache/other/stamp")
    assert box.out("find ~/.cache -name stamp", "--read", box.home / ".cache").split() == [str(box.home / ".cache/other/stamp")]


def test_the_cache_is_bounded_and_can_be_listed_and_emptied(box):
    project(box, STAMP + " && head -c 400000 /dev/urandom > deps/big")
    small = {"CORDON_CACHE_SIZE": "1M"}
    for version in "abca":
        box.write("lock", version)
        assert not verify(box, env=small).expect("pass")["cache"]["setup"]
    listed = entries(box)
    assert [(kind, path) for kind, _, _, path in listed] == [("setup", str(box.workspace))] * 2
    assert all(400000 < int(size) < 500000 for _, size, _, _ in listed)
    box.write("lock", "c")
    assert verify(box, env=small)["cache"]["setup"]
    box.host_sh("$CORDON cache clear")
    verify(box, env={"CORDON_CACHE_SIZE": "100K"}).expect("pass")
    assert list(cache_folder(box).iterdir()) == []
    assert "CORDON_CACHE_SIZE" in verify(box, env={"CORDON_CACHE_SIZE": "big"}).expect("not_run", "config_error")["detail"]


@pytest.mark.parametrize("victim", ["tree/deps/installed", "description", "summary"])
def test_a_damaged_entry_is_replaced(box, victim):
    project(box)
    verify(box).expect("pass")
    (entry,) = cache_folder(box).iterdir()
    (entry / victim).write_text("")
    again = verify(box).expect("pass")
    assert not again["cache"]["setup"] and again.out.startswith("one\n")
    assert verify(box)["cache"]["setup"]


def test_kills_and_concurrent_use_leave_whole_entries(box):
    project(box, "mkdir deps && cd deps && cat ../lock > lock && seq 300 | xargs touch", "cmp lock deps/lock && test $(ls deps | wc -l) = 301")
    started = time.monotonic()
    verify(box).expect("pass")
    whole = time.monotonic() - started
    seeded = random.Random(17)
    for turn in range(8):
        box.write("lock", str(turn))
        with ended(box.popen(box.program, "verify")) as killed, ended(box.popen(box.program, "verify")) as other:
            time.sleep(seeded.uniform(0, whole))
            killed.send_signal(signal.SIGKILL)
            box.cordon("cache", "clear" if turn % 2 else "list")
            assert other.wait() == 0, other.stderr.read()
        verify(box).expect("pass")
    box.host_sh("$CORDON cache clear")
    assert list(cache_folder(box).iterdir()) == []


C_FILES = {"answer.h": "#define ANSWER 42\n", "answer.c": '#include "answer.h"\nint answer(void) { return ANSWER; }\n',
           "tests/main.c": "int answer(void);\nint main(void) { return answer() != 42; }\n", "README": "a\n"}
BUILDS = {
    "cmake": ("answer.h", {**C_FILES, "CMakeLists.txt": (
        "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nenable_testing()\n"
        "add_executable(t answer.c tests/main.c)\nadd_test(NAME t COMMAND t)\n")}),
    "meson": ("answer.h", {**C_FILES, "meson.build": "project('p', 'c')\ntest('t', executable('t', 'answer.c', 'tests/main.c'))\n"}),
    "cargo": ("src/answer.rs", {
        "Cargo.toml": '[package]\nname = "p"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\ntest = false\n',
        "src/lib.rs": "pub mod answer;\n", "src/answer.rs": "pub fn answer() -> u8 { 42 }\n",
        "tests/a.rs": "#[test]\nfn t() { assert_eq!(p::answer::answer(), 42); }\n"}),
    "go": ("answer.go", {
        "go.mod": "module p\ngo 1.18\n", "answer.go": "package p\nfunc Answer() int { return 42 }\n",
        "p_test.go": 'package p\nimport "testing"\nfunc TestA(t *testing.T) { if Answer() != 42 { t.Fail() } }\n'}),
}


@pytest.mark.parametrize("tool", BUILDS)
def test_a_kept_build_gives_the_verdict_of_a_fresh_one(box, tool):
    require(shutil.which(tool, path=box.env["PATH"]), tool)
    source, files = BUILDS[tool]
    write_all(box, files)
    box.git_init()
    box.write(source, files[source] + "// harmless\n")
    assert verify(box, "--base", "main").expect("pass")["cache"]["build"]
    # The file is older than anything in the build.
    os.utime(box.write(source, files[source].replace("42", "41")), (1, 1))
    broken = verify(box, "--base", "main").expect("fail", "stage_failed")
    assert broken["cache"]["build"] and broken["cache"]["base_results"]
    assert len(broken["comparison"]["newly_failing"]) == 1
    (box.workspace / source).unlink()
    assert verify(box, "--base", "main")["verdict"] == "fail"


def test_a_folder_of_caches_outside_the_home_lasts_from_setup_to_the_next_run(box):
    box.env["XDG_CACHE_HOME"] = str(box.outside / "caches")
    write_checks(box, 'cat "$XDG_CACHE_HOME/tool"', setup=[{"name": "fetch", "run": 'echo kept >"$XDG_CACHE_HOME/tool"'}])
    for is_cached in (False, True):
        report = verify(box).expect("pass")
        assert (report.out, report["cache"]["setup"]) == ("kept\n", is_cached)
    assert not (box.outside / "caches/tool").exists()


@pytest.mark.parametrize("data", ["answer.txt", "answer.inc"])
def test_a_build_step_that_hides_its_input_is_run_again(box, data):
    write_all(box, {**C_FILES, data: "#define ANSWER 42\n", "CMakeLists.txt": (
        "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nenable_testing()\n"
        f"add_custom_command(OUTPUT answer.h COMMAND cp ${{CMAKE_SOURCE_DIR}}/{data} answer.h)\n"
        "include_directories(${CMAKE_BINARY_DIR})\n"
        "add_executable(t answer.c tests/main.c ${CMAKE_BINARY_DIR}/answer.h)\nadd_test(NAME t COMMAND t)\n")})
    (box.workspace / "answer.h").unlink()
    box.git_init()
    verify(box, "--base", "main").expect("pass")
    box.write("README", "b\n")
    assert verify(box, "--base", "main").expect("pass")["cache"]["build"]
    box.write(data, "#define ANSWER 41\n")
    assert not verify(box, "--base", "main").expect("fail", "stage_failed")["cache"]["build"]
