#!/usr/bin/env python3
"""Turns the data in policies/ into C++ tables, so that a run parses none of it."""

import json
import re
import sys
from pathlib import Path
from typing import Any, Iterable


def literal(text: str) -> str:
    """With its length, which the compiler is slow to count. An empty one needs no relocation."""
    return f"{json.dumps(text)}sv" if text else "{}"


def words(items: Iterable[str]) -> str:
    """A list as one string of space-separated words, which takes one relocation."""
    return literal(" ".join(items))


def table(kind: str, function: str, rows: Iterable[Iterable[str]]) -> str:
    body = "".join(f"    {{{', '.join(row)}}},\n" for row in rows)
    return (
        f"std::span<const {kind}> {function}() {{\n"
        f"  static constexpr {kind} kRows[] = {{\n{body}  }};\n  return kRows;\n}}\n"
    )


def word_list(function: str, items: Iterable[str]) -> str:
    return f"Words {function}() {{ return {words(items)}; }}\n"


def fields(entry: dict[str, Any], keys: list[str], elsewhere: Iterable[str] = ()) -> list[str]:
    if unknown := set(entry) - {*keys, *elsewhere}:
        sys.exit(f"unknown keys in policies/: {sorted(unknown)}")
    values = (entry.get(key) or "" for key in keys)
    return [" ".join(value) if isinstance(value, list) else str(value) for value in values]


def searched_part(path: str) -> str:
    """Up to the first name that a folder's listing cannot answer, and with a "/" at its end."""
    return re.sub(r"(?<=/)([^/]*\*|\.\./).*", "", f"{path}/")


def index(function: str, rows: Iterable[tuple[list[str], list[str]]]) -> str:
    """The Index of policy/tables.hpp, from each row's paths and fields."""
    lines = [
        "\t".join([path.lower(), path, f"{number:06}", *row]) + "\n"
        for number, (paths, row) in enumerate(rows)
        for path in paths
    ]
    # A search enters a folder by one row's spelling of its name.
    spellings: dict[str, str] = {}
    for path in (line.split("\t")[1] for line in lines):
        for folder in (path[: slash.end()] for slash in re.finditer("/", path)):
            is_variable = folder.startswith("$") and folder.count("/") == 1
            if not folder.isascii() or (spellings.setdefault(folder.lower(), folder) != folder and not is_variable):
                sys.exit(f"{folder} in policies/ is not ASCII, or differs from another only in case")
    return f"Index {function}() {{ return {literal(''.join(sorted(lines)))}; }}\n"


def root_paths(root: dict[str, Any]) -> list[str]:
    if "at" in root:
        return [searched_part(root["at"])]
    mark = searched_part(f"/{root['marks'][0]}") if "marks" in root else "/"
    return [f"{pattern}:{mark}" for pattern in root["bins"]]


def home_paths(home: dict[str, Any]) -> list[str]:
    return [searched_part(start + home[key]) for key, start in (("at", ""), ("variable", "$")) if key in home]


def settings_index(formats: dict[str, Any], kind: str) -> str:
    start = {"named_by": "$", "in_roots": "/", "in_projects": "/"}.get(kind, "")
    rows = (
        ([searched_part(start + pattern)], [str(number), pattern])
        for number, entry in enumerate(formats.values())
        for pattern in entry["places"].get(kind, [])
    )
    return index(f"{kind}_settings", rows)


def key_lines(lists: dict[str, Any]) -> str:
    """Sorted lines of "KEY RULE", which a run searches by bisection."""
    kinds = ("keys", "urls", "proxies", "files", "secrets", "programs", "paths", "prefixes", "options")
    rules = {key: rule for rule in (*kinds, "jdks", "truststores") for key in lists.get(rule, [])}
    rules |= {key: f"caches:{part}" for key, part in lists.get("caches", {}).items()}
    rules |= {key: "=" + "=".join(values) for key, values in lists.get("values", {}).items()}
    return literal("".join(sorted(f"{key} {rule}\n" for key, rule in rules.items())))


def variables(toolchains: dict[str, Any], formats: dict[str, Any]) -> dict[str, list[str]]:
    """The variables that pass. npm and pip read each of their settings from a variable too."""
    lists: dict[str, list[str]] = {rule: [] for rule in toolchains["variables"]}
    for rule in ("keys", "urls", "files"):
        npm = [f"npm_config_{key}" for key in formats["npm"][rule] if "*" not in key]
        pip = [f"PIP_{key[2:].upper()}" for key in formats["pip"][rule]]
        lists[rule] = [name.replace("-", "_") for name in (*npm, *map(str.upper, npm), *pip)]
    lists["keys"] += [home["variable"] for home in toolchains["homes"] if "variable" in home]
    for rule, names in toolchains["variables"].items():
        lists[rule] += names
    # A "*" is kept as a whole part of a key, so the parts of a name are joined by dots.
    return {rule: [name.replace("_", ".") for name in names] for rule, names in lists.items()}


def main(output: Path, inputs: list[Path]) -> None:
    syscalls, toolchains, credentials, settings = (json.loads(p.read_text()) for p in inputs[:4])
    key_lists = settings["formats"] | {name: settings[name] for name in ("inert_git", "java_properties")}
    key_lists["variables"] = variables(toolchains, settings["formats"])
    keys = ([json.dumps(name), key_lines(lists)] for name, lists in key_lists.items())
    root_keys = ["name", "at", "bins", "marks", "needs_any", "read", "linked", "inner", "interpreter", "links"]
    home_keys = ["variable", "at", "programs", "read", "caches", "inner", "pins"]
    format_keys = ["variable", "program", "above_projects", "marks"]
    indexed = ["system", "user", "named_by", "in_roots", "in_projects", "mentioned"]
    roots, homes = toolchains["roots"], toolchains["homes"]
    formats = (
        map(literal, [name, *fields(entry["places"], format_keys, indexed)])
        for name, entry in settings["formats"].items()
    )
    groups = ([json.dumps(name), words(calls)] for name, calls in syscalls["groups"].items())
    builtins = ([json.dumps(path.stem), json.dumps(path.read_text())] for path in inputs[4:])
    parts = [
        '#include "policy/tables.hpp"\nnamespace cordon::tables {\nusing namespace std::literals;\n',
        index("toolchain_roots", ((root_paths(root), fields(root, root_keys)) for root in roots)),
        word_list("toolchain_bins", sorted({pattern for root in roots for pattern in root["bins"]})),
        word_list("prefix_parts", roots[-1]["read"]),
        index("toolchain_homes", ((home_paths(home), fields(home, home_keys)) for home in homes)),
        index("credentials", (([searched_part(path)], [path]) for path in credentials["paths"])),
        table("SettingsFormatRow", "settings_formats", formats),
        *(settings_index(settings["formats"], kind) for kind in indexed),
        table("Named", "settings_keys", keys),
        table("Named", "syscall_groups", groups),
        table("Named", "builtin_policies", builtins),
        word_list("toolchain_options", toolchains["options"]),
        *(
            word_list(f"{name}_syscalls", syscalls[name])
            for name in ("default", "nested", "absent", "init")
        ),
        "}\n",
    ]
    output.write_text("".join(parts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(argument) for argument in sys.argv[2:]])
