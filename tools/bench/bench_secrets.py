"""Redaction, beside a run that has no secret and beside sed, which knows only the plain form."""

import base64
import os
import random

from harness import Bench, Command, program, row


def write_outputs(bench: Bench, chance: random.Random) -> None:
    words = [chance.randbytes(chance.randint(1, 5)).hex() for _ in range(200)]
    words += "compiling warning: test ok passed src/main.c 100% in the of to error".split() * 40
    log = "".join(" ".join(chance.choices(words, k=12)) + "\n" for _ in range(20_000)).encode()
    for kind, text in (("log", log), ("base64", base64.encodebytes(chance.randbytes(1 << 20)))):
        for megabytes in (1, 10):
            (bench.scratch / f"project/{kind}{megabytes}").write_bytes(text[: 10**6] * megabytes)


def main(bench: Bench) -> None:
    folder = bench.repository("project")
    chance = random.Random(1)
    write_outputs(bench, chance)
    secrets = {f"TOKEN{n}": base64.b64encode(chance.randbytes(30), b"-_").decode() for n in range(100)}
    os.environ.update(secrets)
    outputs = {"no output": "/dev/null", "1 MB of log": "log1", "10 MB of log": "log10"}
    for label, file in {**outputs, "10 MB of base64": "base6410"}.items():
        commands = {}
        for count in (0, 1, 10, 100):
            options = [f"--secret={name}" for name in list(secrets)[:count]]
            commands[f"{count} secrets"] = Command([bench.cordon, "run", *options, "cat", file])
        for count in (1, 10):
            script = ";".join(f"s/{value}/x/g" for value in list(secrets.values())[:count])
            commands[f"sed, {count} secrets"] = Command([program("sed"), script, file])
        for name, time in bench.medians(commands, 5, folder).items():
            row(f"{label}: {name}", time)
