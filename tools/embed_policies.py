#!/usr/bin/env python3
"""Turns the data in policies/ into C++ tables, so that a run parses none of it."""

import json
import sys
from pathlib import Path
from typing import Any, Iterable


def words(items: Iterable[str]) -> str:
    """A list as one string of space-separated words: one relocation, and none if it is empty."""
    text = " ".join(items)
    return json.dumps(text) if text else "{}"


def table(kind: str, function: str, rows: Iterable[Iterable[str]]) -> str:
    body = "".join(f"    {{{', '.join(row)}}},\n" for row in rows)
    return (
        f"std::span<const {kind}> {function}() {{\n"
        f"  static constexpr {kind} kRows[] = {{\n{body}  }};\n  return kRows;\n}}\n"
    )


def word_list(function: str, items: Iterable[str]) -> str:
    return f"Words {function}() {{ return {words(items)}; }}\n"


def fields(entry: dict[str, Any], texts: list[str], lists: list[str]) -> list[str]:
    unknown = set(entry) - {*texts, *lists, "interpreter", "links"}
    if unknown:
        sys.exit(f"unknown keys in policies/: {sorted(unknown)}")
    return [words([entry.get(key, "")]) for key in texts] + [
        words(entry.get(key, [])) for key in lists
    ]


def key_lines(lists: dict[str, Any]) -> str:
    """Sorted lines of "KEY RULE", which a run searches by bisection."""
    kinds = ("keys", "urls", "proxies", "files", "secrets", "programs", "paths", "prefixes", "options")
    rules = {key: rule for rule in (*kinds, "jdks", "truststores") for key in lists.get(rule, [])}
    rules |= {key: f"caches:{part}" for key, part in lists.get("caches", {}).items()}
    rules |= {key: "=" + "=".join(values) for key, values in lists.get("values", {}).items()}
    return json.dumps("".join(sorted(f"{key} {rule}\n" for key, rule in rules.items())))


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
    roots = (
        fields(root, ["name", "at"], ["bins", "marks", "needs_any", "read", "linked", "inner"])
        + [json.dumps(root.get(flag, False)) for flag in ("interpreter", "links")]
        for root in toolchains["roots"]
    )
    homes = (
        fields(home, ["variable", "at"], ["programs", "read", "caches", "inner", "pins"])
        for home in toolchains["homes"]
    )
    where = ["system", "user", "named_by", "in_roots", "in_projects", "above_projects", "marks", "mentioned"]
    places = (
        [json.dumps(name), *fields(entry["places"], ["variable", "program"], where)]
        for name, entry in settings["formats"].items()
    )
    groups = ([json.dumps(name), words(calls)] for name, calls in syscalls["groups"].items())
    builtins = ([json.dumps(path.stem), json.dumps(path.read_text())] for path in inputs[4:])
    parts = [
        '#include "policy/tables.hpp"\nnamespace cordon::tables {\n',
        table("ToolchainRoot", "toolchain_roots", roots),
        table("ToolchainHome", "toolchain_homes", homes),
        table("SettingsPlaces", "settings_places", places),
        table("Named", "settings_keys", keys),
        table("Named", "syscall_groups", groups),
        table("Named", "builtin_policies", builtins),
        word_list("toolchain_options", toolchains["options"]),
        word_list("credentials", credentials["paths"]),
        *(
            word_list(f"{name}_syscalls", syscalls[name])
            for name in ("default", "nested", "absent", "init")
        ),
        "}\n",
    ]
    output.write_text("".join(parts))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(argument) for argument in sys.argv[2:]])
