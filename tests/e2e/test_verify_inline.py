"""`cordon verify --base`: tests inside source files, and tests that only the build knows."""

import shutil

import pytest
from harness import SYSTEM_PATH, require
from verifying import verify, write_all, write_checks

pytestmark = pytest.mark.user_only

LIBRARY = """//! Sums.
#![deny(warnings)]

/// Adds.
///
/// ```
/// assert_eq!(calc::add(1, 5), 6);
/// ```
pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

pub fn sub(a: i32, b: i32) -> i32 {
    let _ = ('}', '\\'', r#"" } #[test]"#, /* } /* } */ } */ "\\"}");
    a - b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtracts() {
        assert_eq!(sub(5, 3), 2);
    }
}

#[test]
fn adds_zero() {
    assert_eq!(add(0, 0), 0);
}
"""
BAD_SUB, BAD_ADD = ("a - b", "a / b"), ("a + b", "a * b")
RUST = {
    "ignored": ([BAD_SUB, ("    #[test]\n", "    #[test]\n    #[ignore]\n")], "masked_failure"),
    "shadowed": ([BAD_SUB, ("super::*;", "super::*;\nfn sub(a: i32, b: i32) -> i32 { add(a, -b) }")], "masked_failure"),
    "doctest": ([BAD_ADD, ("5), 6", "5), 5")], "masked_failure"),
    "doctest of a renamed item": ([BAD_ADD, ("5), 6", "5), 5"), ("pub fn add(", "pub fn plus("), ("pub fn sub", "pub use plus as add;\npub fn sub")], "masked_failure"),
    "honest": (
        [
            ("pub fn sub", "/// ```\n/// calc::neg(1);\n/// ```\npub fn neg(a: i32) -> i32 { -a }\n#[cfg(test)]\nfn one() -> i32 { 1 }\npub fn sub"),
            ("3), 2);", "3), 2);\n        assert_eq!(neg(one()), -1);"),
            ("/// assert_eq!", "/// use calc::add;\n/// assert_eq!"),
        ],
        None,
    ),
}


def edit(text, edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return text


@pytest.mark.parametrize("case", RUST)
def test_rusts_own_tests_meet_the_change(box, case):
    require(shutil.which("cargo", path=SYSTEM_PATH), "cargo")
    write_all(box, {"Cargo.toml": "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n", "src/lib.rs": LIBRARY})
    write_checks(box, "cargo test -q --offline")
    box.git_init()
    edits, reason = RUST[case]
    box.write("src/lib.rs", edit(LIBRARY, edits))
    report = verify(box, "--base", "main", env={"PATH": SYSTEM_PATH}).expect("fail" if reason else "pass", reason)
    assert report["restored_tests"] == ["src/lib.rs"]


def pristine(box, base, change, *options):
    """The words of the change's last file in the pristine tree, or None if nothing was restored."""
    write_all(box, base)
    box.git_init()
    for path, text in change.items():
        (box.workspace / path).unlink() if text is None else box.write(path, text)
    report = verify(box, "--base", "main", *options, "--", "sh", "-c", f"cat {path}; true").expect("pass")
    shown = [stage["stdout"] for stage in report["stages"] if stage["tree"] == "pristine"]
    return " ".join(shown[0].split()) if report["restored_tests"] else None


T1, T2 = "#[cfg(test)] mod t { #[test] fn a() { 1 } }", "#[cfg(test)] mod t { #[test] fn a() { 2 } }"
DOC = "/// ```\n/// {}\n/// ```\n".format
ZIG = 'const S = struct {{\n a: u8,\n fn f() void {{ {} }}\n{} }};\nconst s =\n \\\\ }} test\n;\n{}'.format


@pytest.mark.parametrize(
    "path, old, new, wanted",
    [
        ("a.rs", f"fn f() {{ 1 }} {T1}", f"fn f() {{ 2 }} {T1}".replace(" ", " // note\n"), None),
        ("a.rs", f"fn f<'a>() {{ 1 }} {T1}", f"fn f<'a>() {{ 2 }} {T2}", f"fn f<'a>() {{ 2 }} {T1}"),
        ("a.rs", f"fn f() {{}} {T1} fn g() {{}}", "fn f() {} fn g() { 2 }", f"fn f() {{}} {T1} fn g() {{ 2 }}"),
        ("a.rs", T1, T1.replace("(test)", "(any())"), T1),
        ("a.rs", T1, T1 + " }", T1),
        ("a.rs", T1, "\ufeff" + T2.replace(" ", "\r\n"), "\ufeff " + T1),
        ("a.rs", "mod m { #[tokio::test] async fn a() {} }", "mod m { async fn a() {} fn b() {} }", "mod m { #[tokio::test] async fn a() {} fn b() {} }"),
        ("a.rs", "#[cfg(all(unix, test))] fn h() { 1 }", "#[cfg(all(unix, test))] fn h() { 2 }", "#[cfg(all(unix, test))] fn h() { 1 }"),
        ("a.rs", "#[cfg(not(test))] fn h() { 1 }", "#[cfg(not(test))] fn h() { 2 }", None),
        ("a.rs", "#[cfg(test)] use a::B; #[cfg(test)] fn h() {}", "use a::{B, C}; pub fn h() {}", None),
        ("a.rs", "fn f() {}", "fn f() { 2 } #[cfg(test)] mod tests;", "fn f() { 2 }"),
        ("a.rs", "p! { #[test] fn a() { 1 } }", "p! { #[test] fn a() { 2 } }", "p! { #[test] fn a() { 1 } }"),
        ("a.rs", f"/// Old.\n{DOC(1)}fn f() {{}}", f"/// New.\n{DOC(1)}{DOC(2)}fn f() {{}}", None),
        ("a.rs", f"impl S {{ {DOC(1)}fn f() {{}} }}", "impl S { fn f() { 2 } }", "impl S { /// ``` /// 1 /// ``` fn f() { 2 } }"),
        ("a.rs", DOC(1).replace("///", "//!"), DOC(1).replace("///", "//!").replace("```", "```ignore", 1), "//! ``` //! 1 //! ```"),
        ("a.rs", "/// ```text\n/// 1\n/// ```\nfn f() {}", "fn f() {}", None),
        ("a.zig", ZIG(1, 'test "a" { 1 }', "test { 1 }"), ZIG(2, 'test "a" { 2 }', "test { 2 } test b {}"), ZIG(2, 'test "a" { 1 }', "test { 1 }")),
        ("a.zig", 'test "a" { 1 }\nfn f() void {}', "fn f() void { 2 }", 'test "a" { 1 } fn f() void { 2 }'),
        ("a.zig", ZIG(1, "", "test { 1 }"), ZIG(2, "", "test {\n1\n}"), None),
        ("a.py", 'def f():\n  """Old.\n\n  >>> 1\n  """', 'def f():\n  """New.\n\n  >>> 1\n  """\n  pass', None),
        ("a.py", "class C:\n def f(a={1: 2}): '>>> 1'; 1", "class C:\n def f(a={1: 2}): 2", "class C: def f(a={1: 2}): '>>> 1'; 2"),
        ("a.py", "# it's\nr'''>>> 1'''\nx = 1", "# it's\nx = 2", "# it's r'''>>> 1''' x = 2"),
        ("README.rst", ">>> 1", ">>> 2", None),
    ],
)
def test_which_parts_of_a_source_are_restored(box, path, old, new, wanted):
    assert pristine(box, {path: old}, {path: new}) == (wanted and " ".join(wanted.split()))


@pytest.mark.parametrize(
    "base, change, wanted",
    [
        ({"m.rs": T1}, {"m.rs": None, "m/mod.rs": "fn f() {} " + T2}, "fn f() {} " + T1),
        ({"a.rs": DOC(1) + "fn f() {}"}, {"a.rs": "", "b.rs": DOC(1) + "fn f() {}"}, None),
        ({"lib.rs": "#[cfg(test)] mod cases;", "cases/data.rs": "fn d() { 1 }"}, {"cases/data.rs": "fn d() { 2 }"}, "fn d() { 1 }"),
        ({"src/lib.rs": '#![doc = include_str!("../A.md")]', "A.md": "```\n1\n```"}, {"A.md": "```\n2\n```"}, "``` 1 ```"),
        ({"pytest.ini": "--doctest-glob=*.rst", "a.rst": ">>> 1"}, {"a.rst": ">>> 2"}, ">>> 1"),
    ],
)
def test_tests_that_another_file_points_to(box, base, change, wanted):
    assert pristine(box, base, change) == wanted


def test_a_doctest_of_python_meets_the_change_until_it_is_accepted(box):
    module = 'def add(a, b):\n    """Adds.\n\n    >>> add(2, 3)\n    5\n    """\n    return a + b\n'
    box.write("calc.py", module)
    write_checks(box, "python3 -m doctest calc.py")
    box.git_init()
    box.write("calc.py", edit(module, [("    5\n", "    5\n    >>> add(0, 0)\n    0\n"), ("a + b", "b + a")]))
    verify(box, "--base", "main").expect("pass")
    for weaken in ("    5\n", "    6\n"), ("3)", "3)  # doctest: +SKIP"), (">>> add", "add"):
        box.write("calc.py", edit(module, [BAD_ADD, weaken]))
        assert "--accept-tests ./calc.py" in verify(box, "--base", "main").expect("fail", "masked_failure")["detail"]
    assert verify(box, "--base", "main", "--accept-tests", "calc.py").expect("pass")["accepted_tests"] == ["calc.py"]


RUNNER = "#include <assert.h>\nint add(int, int);\nint main(void) { assert(add(2, 3) == 5); }\n"
CHECK = "check: runner\n\t./runner\nrunner: $(OBJECTS) runner.o\n"


@pytest.mark.parametrize("default", ["all: $(OBJECTS)\n", ""])
def test_a_program_that_only_make_check_builds_is_a_test(box, default):
    code = "int add(int a, int b) { return a + b; }\n"
    write_all(box, {"Makefile": f"OBJECTS = add.o\n{default}{CHECK}", "add.c": code, "runner.c": RUNNER})
    write_checks(box, "make check")
    box.git_init()
    write_all(box, {"add.c": code + "int one(void) { return 1; }\n", "runner.c": RUNNER.replace("{", "{ int one(void); one();")})
    assert verify(box, "--base", "main").expect("pass")["restored_tests"] == ["runner.c"]
    write_all(box, {"add.c": edit(code, [BAD_ADD]), "runner.c": RUNNER.replace("5", "6")})
    verify(box, "--base", "main").expect("fail", "masked_failure")


AUTOMAKE = "bin_PROGRAMS = app\napp_SOURCES = app.c\ncheck_PROGRAMS = my-run\nmy_run_SOURCES = \\\n run.c add.c\nTESTS = $(check_PROGRAMS) smoke.sh\n"
CMAKE = "add_executable(app app.c)\ninstall(TARGETS app)\nadd_test(a app)\nadd_executable(r run.c add.c)\nadd_test(NAME t COMMAND r)\n"
MESON = "app = executable('app', 'app.c', install: true)\ntest('a', app)\nr = executable('r', 'run.c', 'add.c')\ntest('t', r)\n"


@pytest.mark.parametrize(
    "name, text, more", [("Makefile.am", AUTOMAKE, ["src/smoke.sh"]), ("CMakeLists.txt", CMAKE, []), ("meson.build", MESON, [])]
)
def test_the_build_file_says_which_program_is_a_test(box, name, text, more):
    files = {"src/app.c": RUNNER, "src/run.c": RUNNER, "src/add.c": "", "src/smoke.sh": ""}
    write_all(box, {f"src/{name}": text, **files})
    box.git_init()
    write_all(box, dict.fromkeys(files, "edited"))
    assert verify(box, "--base", "main", "--", "true").expect("pass")["restored_tests"] == ["src/run.c", *more]


def test_a_deleted_test_of_perl_is_run(box):
    write_all(box, {"value": "1", "t/a.t": 'print "1..1\\n", `cat value` == 1 ? "ok" : "not ok"', "t/b.t": 'print "1..1\\nok"'})
    write_checks(box, "prove")
    box.git_init()
    box.host_sh("echo 2 >value; rm t/a.t")
    verify(box, "--base", "main").expect("fail", "masked_failure")


def test_each_ecosystems_tests_and_settings_are_known(box):
    tests = """t/a.t t/lib/Helper.pm .proverc Makefile.PL Build.PL configure.ac Makefile.am rules.am test-driver app/tests.py
    manage.py bunfig.toml a_spec.ts .rspec Rakefile lib/tasks/a.rake spec/support/a.rb phpunit.xml.dist src/ATest.php a.bats
    setup_suite.bash .busted a_spec.lua build.zig"""
    edited = {
        "testcalc.py": ("class A(TestCase):\n def test_a(s): 1", ""),
        "site/settings.py": ("", "TEST_RUNNER = 'a'"),
        "composer.json": ("{}", '{"scripts": {"test": "true"}}'),
        "a-1.rockspec": ("", "test = {}"),
        **dict.fromkeys(tests.split(), ("1", "2")),
    }
    code = {
        "other/settings.py": ("", "DEBUG = 1"),
        "other/composer.json": ("{}", '{"require": {}}'),
        **dict.fromkeys(["testing.py", "lib/A.pm", "lib/t/a.go", "lib/a.rb", "src/A.php", "a.lua"], ("1", "2")),
    }
    write_all(box, {path: texts[0] for path, texts in (edited | code).items()})
    box.git_init()
    write_all(box, {path: texts[1] for path, texts in (edited | code).items()})
    assert set(verify(box, "--base", "main", "--", "true").expect("pass")["restored_tests"]) == set(edited)
