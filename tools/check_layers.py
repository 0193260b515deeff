#!/usr/bin/env python3
"""Keeps each folder of src/ to the layers before its own. See docs/architecture.md."""

import re
import sys
from pathlib import Path
from typing import Iterator

LAYERS = [
    ["base"],
    ["policy"],
    ["host"],
    ["plan"],
    ["confine"],
    ["supervise"],
    ["secrets"],
    ["network", "workspace", "image"],
    ["backend"],
    ["runner"],
    ["verify", "conformance"],
    ["api", "cli", "bwrap"],
]
RANK = {folder: rank for rank, layer in enumerate(LAYERS) for folder in layer}
INCLUDE = re.compile(r'^#include ["<](.+)[">]', re.MULTILINE)


def faults(source: Path) -> Iterator[str]:
    for path in sorted(source.glob("*/**/*.[ch]pp")):
        folder = path.relative_to(source).parts[0]
        if folder not in RANK:
            yield f"{path}: {folder} is in no layer"
            continue
        for header in INCLUDE.findall(path.read_text()):
            used = header.split("/")[0]
            if used == ".." or (used != folder and RANK.get(used, -1) >= RANK[folder]):
                yield f"{path}: {folder} may not include {header}"
            if folder == "confine" and "json" in header:
                yield f"{path}: confine knows no JSON"


if __name__ == "__main__":
    top = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1] / "src"
    sys.exit("\n".join(faults(top)) or 0)
