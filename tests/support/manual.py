"""The fenced blocks of the manual. docs/contributing.md says how each kind is run."""

import json
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from harness import TOP

PAGES = [*sorted(TOP.glob("*.md")), *sorted(TOP.glob("docs/*.md"))]
MAN_PAGES = sorted(TOP.glob("man/*.scd"))
FENCE = re.compile(r"^[ \t]*```([^\n]*)\n(.*?)^[ \t]*```$", re.DOTALL | re.MULTILINE)
LOOKS_LIKE_JSON = re.compile(r'\s*(\{\s*(["}/]|$)|"\w+":)')


@dataclass
class Block:
    page: Path
    line: int
    language: str
    tags: dict
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def man_language(before, text):
    """scdoc's blocks name none."""
    if LOOKS_LIKE_JSON.match(text):
        return "json"
    if text.startswith("#include"):
        return "c++" if ".hpp>" in text else "c"
    if re.findall(r"^# (.*)", FENCE.sub("", before), re.MULTILINE)[-1].startswith("EXAMPLE"):
        return "console" if text.startswith("$ ") else "sh"
    return "text"


def blocks(page):
    source, found = page.read_text(), []
    for match in FENCE.finditer(source):
        before, text = source[: match.start()], textwrap.dedent(match[2])
        if page.suffix == ".scd":
            text = re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)
            language, tags = man_language(before, text), []
        else:
            language, *tags = match[1].split() or ["text"]
        language = {"c++": "cpp", "jsonc": "json", "javascript": "js"}.get(language, language)
        found.append(Block(page, before.count("\n") + 1, language, dict(tag.partition("=")[::2] for tag in tags), text))
    return found


def all_blocks():
    return [block for page in PAGES + MAN_PAGES for block in blocks(page)]


def example(name):
    """The text of the block that is tagged test=NAME, for the test that runs it."""
    (text,) = [block.text for block in all_blocks() if block.tags.get("test") == name]
    return text


def json_values(text):
    """The values in a block, which may have comments, several lines of JSON, or only an object's members."""
    text = re.sub(r'("(?:\\.|[^"\\])*")|//.*|/\*(?s:.*?)\*/', lambda match: match[1] or "", text).strip()
    text, values = f"{{{text}}}" if text.startswith('"') else text, []
    while text:
        value, end = json.JSONDecoder().raw_decode(text)
        values.append(value)
        text = text[end:].lstrip()
    return values
