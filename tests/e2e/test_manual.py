"""The manual's examples each have a test, and what it points to exists. slow/test_examples.py runs them."""

import re

import pytest
from harness import TOP
from manual import FENCE, LOOKS_LIKE_JSON, MAN_PAGES, PAGES, blocks
from manual_runner import LANGUAGES


@pytest.mark.parametrize("page", PAGES + MAN_PAGES, ids=lambda page: page.name)
def test_no_example_is_left_out(page):
    tests = "".join(path.read_text() for path in TOP.glob("tests/*/test_*.py"))
    outside_blocks = FENCE.sub("", page.read_text())
    assert "```" not in outside_blocks and "~~~" not in outside_blocks, "a block that is not read as one"
    for block in blocks(page):
        assert set(block.tags) <= {"file", "test"}, block
        if "test" in block.tags:
            assert f'example("{block.tags["test"]}")' in tests, f"no test asks for {block}"
        elif block.language == "text":
            looks_runnable = LOOKS_LIKE_JSON.match(block.text) or re.search(r"^(\$|sudo|cordon(-\w+)?) ", block.text, re.MULTILINE)
            assert not looks_runnable, f"{block} needs a language"
        else:
            assert block.language in LANGUAGES or "file" in block.tags, f"nothing runs {block}: tag it test=NAME"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/([\w-]+\.md)", (TOP / "README.md").read_text()))
    assert {page.name for page in TOP.glob("docs/*.md")} <= listed


@pytest.mark.user_only
def test_every_command_has_a_man_page_with_each_of_its_options(box):
    commands = re.findall(r"^  (\w+) ", box.cordon("--help").stdout, re.MULTILINE)
    assert "run" in commands
    shared = (TOP / "man/cordon-run.1.scd").read_text()
    for command in commands:
        page = (TOP / f"man/cordon-{command}.1.scd").read_text()
        options = set(re.findall(r"--[a-z-]+", box.cordon(command, "--help").stdout))
        assert {option for option in options if option not in page + shared} <= {"--help"}, command
