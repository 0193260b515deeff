"""The manual's examples run, and what it points to exists."""

import re

import pytest
from harness import TOP

PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]
# The others need a registry, an engine, sudo or a cluster: their own tests follow them.
SELF_CONTAINED = ["sandbox", "policy", "limits", "explain"]


@pytest.mark.parametrize("page", SELF_CONTAINED)
def test_examples(limited_box, page):
    box = limited_box
    box.write("Makefile", "all test:\n\t@echo made\n")
    box.git_init()
    examples = re.findall(r"```sh\n(.*?)```", (TOP / f"docs/{page}.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        box.host_sh(example, env={"PATH": f"{box.programs}:{box.env['PATH']}"})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/[\w-]+\.md", "".join(p.read_text() for p in PAGES[:1])))
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= listed


@pytest.mark.user_only
def test_every_command_has_a_man_page_with_each_of_its_options(box):
    commands = re.findall(r"^  (\w+) ", box.cordon("--help").stdout, re.MULTILINE)
    assert "run" in commands
    shared = (TOP / "man/cordon-run.1.scd").read_text()
    for command in commands:
        page = (TOP / f"man/cordon-{command}.1.scd").read_text()
        options = set(re.findall(r"--[a-z-]+", box.cordon(command, "--help").stdout))
        assert {option for option in options if option not in page + shared} <= {"--help"}, command
