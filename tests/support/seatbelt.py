"""A model of how macOS evaluates a sandbox profile, for the part of the language that Cordon writes.

Anything outside that part is an error, so a misspelt operation or filter cannot pass for a rule.
"""

import re

TOKEN = re.compile(r'\s*(?:;.*|(\(|\)|[^\s()";]+)|"((?:[^"\\]|\\.)*)")')
OPERATIONS = """
    default file-read* file-read-metadata file-write* file-write-data file-write-unlink
    file-write-setugid file-link file-clone file-ioctl process-exec process-fork process-info* signal
    network-bind network-inbound network-outbound system-socket system-fcntl sysctl-read mach-lookup
    ipc-posix-sem
""".split()
# `(deny default)` does not reach these.
OPEN_BY_DEFAULT = ("process-info", "file-link", "file-clone", "file-test-existence", "system-fcntl")
EXACT = {"literal", "target", "global-name", "sysctl-name", "socket-domain", "socket-protocol", "fcntl-command"}


def parse(text):
    stack, at, end = [[]], 0, len(text.rstrip())
    while at < end:
        token = TOKEN.match(text, at)
        word, string, at = token[1], token[2], token.end()
        if word == "(":
            stack.append([])
        elif word == ")":
            stack[-2].append(stack.pop())
        elif word or string is not None:
            stack[-1].append(word or re.sub(r"\\(.)", r"\1", string))
    (forms,) = stack
    return forms


def address_filter(protocol, pattern):
    """For a subject such as "tcp 127.0.0.1 80"."""
    host, port = pattern.split(":")
    assert protocol in ("ip", "tcp") and host in ("*", "localhost"), pattern
    hosts = r"\S+" if host == "*" else r"(127\.0\.0\.1|::1)"
    return re.compile(f"{'(tcp|udp)' if protocol == 'ip' else 'tcp'} {hosts} {port.replace('*', '.+')}").fullmatch


def filter_of(form):
    kind, *values = form
    if kind in EXACT:
        return values.__contains__
    if kind == "subpath":
        (top,) = values
        assert top == "/" or top.startswith("/") and not top.endswith("/"), top
        return lambda subject: f"{subject}/".startswith(top.rstrip("/") + "/")
    if kind == "sysctl-name-prefix":
        return lambda subject: subject.startswith(*values)
    if kind == "require-all":
        tests = [filter_of(value) for value in values]
        return lambda subject: all(test(subject) for test in tests)
    assert kind in ("remote", "local"), form
    return address_filter(*values)


class Profile:
    def __init__(self, text):
        version, *self.forms = parse(text)
        assert version == ["version", "1"]
        self.rules, self.defaults = {}, {}
        for verb, *parts in self.forms:
            allowed = {"allow": True, "deny": False}[verb]
            tests = [filter_of(part) for part in parts if isinstance(part, list)]
            for operation in (part for part in parts if isinstance(part, str)):
                assert operation in OPERATIONS, operation
                self.rules.setdefault(operation, []).extend((test, allowed) for test in tests)
                if not tests:
                    self.defaults[operation] = allowed

    def allows(self, operation, subject):
        """The last rule that matches decides, and one that names the operation beats a wildcard."""
        for name in (operation, operation.rpartition("-")[0] + "*"):
            for test, allowed in reversed(self.rules.get(name, [])):
                if test(str(subject)):
                    return allowed
            if name in self.defaults:
                return self.defaults[name]
        return operation.startswith(OPEN_BY_DEFAULT) or self.defaults["default"]
