"""Stand-ins for installed programs."""


def program(box, path, body="echo ran"):
    return box.write(path, f"#!/bin/sh\n{body}\n", 0o755)


def on_path(box, *folders):
    return {"PATH": ":".join([*map(str, folders), box.env["PATH"]])}
