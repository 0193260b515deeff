"""Does with a block of the manual what its reader would, as a box's user."""

import json
import re
import shlex
import subprocess
from functools import cached_property

from manual import json_values

COMPILERS = {"c": "cc -std=c11", "cpp": "c++ -std=c++17"}
INTERPRETERS = {"python": "python3", "js": "node --input-type=module"}
SHELLS = {"sh", "console"}
LANGUAGES = {"json", *SHELLS, *COMPILERS, *INTERPRETERS}


def commands(script):
    """The script, cut after each line that completes a command."""
    pending = ""
    for line in script.splitlines(keepends=True):
        pending += line
        parsed = subprocess.run(["bash", "-n"], input=pending, text=True, capture_output=True)
        if not parsed.stderr and not line.endswith("\\\n"):
            yield pending
            pending = ""
    assert not pending, f"not a whole command: {pending}"


def transcript(text):
    """Each command of a console block, with the lines that it is shown to print."""
    for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command = next(commands(part))
        yield command, part[len(command) :].splitlines()


def assert_shows(output, shown, where):
    """Each shown line is a line of the output, in order. `...` stands for anything."""
    lines = iter(output.splitlines())
    for line in (line for line in shown if line.strip() not in ("", "...")):
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, real) for real in lines), f"{where} shows {line!r}, but got:\n{output}"


def program(block):
    """A fragment of C or C++ becomes the body of main()."""
    if re.search(r"\bmain\(", block.text):
        return block.text
    includes = "".join(re.findall(r"^#include.*\n", block.text, re.MULTILINE))
    return includes + "int main() {\n" + re.sub(r"^#include.*\n", "", block.text, flags=re.MULTILINE) + "}\n"


def key_paths(value, above=()):
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, above)}
    if isinstance(value, dict):
        return {path for key, item in value.items() for path in {(*above, key), *key_paths(item, (*above, key))}}
    return set()


class Reader:
    def __init__(self, box):
        self.box = box

    def follow(self, blocks, cwd=None, timeout=300):
        """Saves the files among the blocks, checks the JSON, and runs the rest in order in one shell."""
        script, expected = "set -eo pipefail\n", []
        for block in blocks:
            if "file" in block.tags:
                self.box.write(re.sub("^~", str(self.box.home), block.tags["file"]), block.text, 0o755)
        for block in blocks:
            if block.language == "json":
                self.check_json(block)
            elif "file" in block.tags:
                continue
            elif block.language == "console":
                for command, shown in transcript(block.text):
                    log = self.box.write(self.box.outside / f"output-{len(expected)}")
                    script += f"{{ {command}\n}} >{log} 2>&1 || true\n"
                    expected.append((log, shown, block))
            elif block.language != "text":
                # -e alone lets the first half of `a && b` fail.
                for command in commands(self.as_shell(block)):
                    script += f"echo {shlex.quote(f'{block}: {command}')} >&2\n{command}(($? == 0))\n"
        done = self.box.host("bash", "-c", script, cwd=cwd or self.box.workspace, timeout=timeout, stderr=subprocess.STDOUT)
        assert done.returncode == 0, done.stdout[-6000:]
        for log, shown, block in expected:
            assert_shows(log.read_text(), shown, block)
        return done.stdout

    def as_shell(self, block):
        if block.language == "sh":
            return block.text
        source = self.box.outside / f"line-{block.line}.{block.language}"
        if block.language in INTERPRETERS:
            return f"{INTERPRETERS[block.language]} <{self.box.write(source, block.text)}\n"
        self.box.write(source, program(block))
        return f"{COMPILERS[block.language]} -Werror {source} $(pkg-config --cflags --libs cordon) -o {source}.out\n{source}.out\n"

    def check_json(self, block):
        """One of the product's readers accepts each value, or else one of its writers uses all of its keys."""
        values = json_values(block.text)
        for value in values:
            text = block.text if len(values) == 1 and block.text.startswith("{") else json.dumps(value)
            file, complaints = self.box.write(self.box.outside / "example.json", text), []
            for check in (self.as_policy, self.as_ceiling, self.as_checks, self.as_request, self.as_output):
                if not (complaint := check(file, value)):
                    break
                complaints.append(f"{check.__name__}: {complaint}")
            else:
                raise AssertionError("\n".join([f"{block} is nothing that Cordon reads or writes", *complaints]))

    def refusal(self, *arguments):
        done = self.box.host("cordon", *arguments)
        return done.returncode and done.stderr

    def as_policy(self, file, value):
        return self.refusal("policy", "--policy", file)

    def as_ceiling(self, file, value):
        workspace = value.get("workspace")
        within = ["--workspace", workspace["path"]] if isinstance(workspace, dict) and "path" in workspace else []
        return self.refusal("policy", "--ceiling", file, *within)

    def as_checks(self, file, value):
        """The file is read before the clock can run out."""
        project = self.box.write(self.box.outside / "checks/cordon.json", file.read_text()).parent
        report = json.loads(self.box.host("cordon", "verify", "--json", "--timeout", "1ms", cwd=project).stdout)
        return (report["reason"] == "config_error" or report["checks_source"] != "workspace") and report["detail"]

    def as_request(self, file, value):
        replies = json_values(self.box.host("cordon", "batch", input=json.dumps(value)).stdout)
        return [reply["outcome"] for reply in replies if reply.get("outcome", {}).get("kind") == "refused"]

    def as_output(self, file, value):
        unknown = min((key_paths(value) - known for known in self.outputs), key=len)
        return sorted(".".join(path) for path in unknown)

    @cached_property
    def outputs(self):
        """The keys of each kind of output, from runs that end in every way."""
        limits = "--memory 64M --cpus 1 --pids 64 --timeout 1m --allow example.com"
        receipts = [f"{limits} --explain -- cat /datasets", f"{limits} -- tail /dev/zero", "sh -c 'kill $$'", "--net wrong true"]
        scripts = [
            "".join(f"cordon run --receipt ../receipt {run} >&2; cat ../receipt\n" for run in receipts),
            """printf '%s\n' '{"id": 1, "command": ["echo"], "stream": true}' '{"command": ["echo"]}' { | cordon batch""",
            "cordon verify --json --base HEAD -- true",
            "cordon doctor --json",
        ]
        receipt, reply, *others = (key_paths(json_values(self.box.host("sh", "-c", script).stdout)) for script in scripts)
        return [receipt, receipt | reply, *others]
