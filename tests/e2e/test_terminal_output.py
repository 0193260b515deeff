"""What a command prints reaches the caller's terminal only through the allow-list."""

import contextlib
import json
import os
import pty
import tty

import pytest
from harness import ended

CLIPBOARD = b"\x1b]52;c;Y2FuYXJ5\x07"
REFUSED = [
    CLIPBOARD,
    b"\x1b]52;c;?\x1b\\",
    b"\x1b]052;c;YQ==\x07",
    b"\x1b]5\r2;c;YQ==\x07",
    b"\x1b\x00]52;c;YQ==\x07",
    b"\x1bPtmux;\x1b" + CLIPBOARD + b"\x1b\\",
    b"\x1bP" + CLIPBOARD + b"\x1b\\",
    b"\x1b]0;title" + CLIPBOARD,
    b"\x1b]1337;File=name=YQ==:YQ==\x07",
    b"\x1b]5113;ac=send\x1b\\",
    b"\x1b]5522;type=write\x1b\\",
    b"\x1b_Ga=T,t=f;L2V0Yw==\x1b\\",
    b"\x1bP@kitty-cmd{}\x1b\\",
    b"\x1bP$qtext\x1b\\",
    b"\x1bP+q544e\x1b\\",
    b"\x1b]50;?\x07",
    b"\x1b]7;file://host/folder\x07",
    b"\x1b]9;notice\x07",
    b"\x1b]8;;ssh://-oProxyCommand=x\x07",
    b"\x1b]4;text;?\x07",
    b"\x1b]0;" + b"long" * 2000 + b"\x07",
    b"\x1bkname\x1b\\",
    b"\x1b[21t",
    b"\x1b[021t",
    b"\x1b[8;1;1t",
    b"\x1b[5i",
    b"\x1b[?2l",
    b"\x1b[1;1;1;1;1;1*y",
    b"\x1b[999999999b",
    b"\x1b%@",
    b"\x1b G",
    b"\x05",
]
ALLOWED = (
    "plain\ttext é”𝄞\r\n\a\b\x1b[1;38;2;1;2;3m\x1b[4:3m\x1b[m\x1b[2K\x1b[10;20H\x1b[?1049h\x1b[?1000;1006h\x1b[?2004l\x1b7\x1b(0q\x1b(B"
    "\x1b]8;id=1;https://example.com/a\x1b\\link\x1b]8;;\x1b\\\x1b]0;títle\a\x1b]11;?\a\x1b]9;4;1;50\a\x1b[6n\x1b[>c\x1b[2 q\x1b[22;0t\x1b[>1u"
).encode()
BYTE_BY_BYTE = "import os, time\nfor byte in open('out', 'rb').read(): os.write(1, bytes([byte])); time.sleep(0.0002)"


def shown(box, *argv, streams=("stdin", "stdout", "stderr"), **env):
    """The bytes that arrive at a terminal which has these streams of the program."""
    master, terminal = pty.openpty()
    tty.setraw(terminal)
    with ended(box.popen(*argv, env=env, **dict.fromkeys(streams, terminal))), open(master, "rb", buffering=0) as screen:
        os.close(terminal)
        seen = b""
        with contextlib.suppress(OSError):  # EIO, once nothing has it open
            while more := screen.read(65536):
                seen += more
        return seen


@pytest.mark.parametrize("command", [["cat", "out"], ["python3", "-c", BYTE_BY_BYTE]], ids=["at once", "cut"])
def test_only_allowed_sequences_arrive(box, command):
    refused = [text for text in REFUSED if command[0] == "cat" or len(text) < 100]
    out = box.write("out", b"|".join(refused) + ALLOWED).read_bytes()
    assert shown(box, box.program, "run", "--", *command).replace(b"\0", b"") == b"|" * (len(refused) - 1) + ALLOWED
    assert shown(box, "cat", "out") == out
    assert box.run("cat", "out", text=False).stdout == out


@pytest.mark.parametrize(
    "text, expected",
    [
        (b"\xc2\x9d52;c;YQ==\x07", "\ufffd52;c;YQ==\a"),
        (b"\x9d52;c;YQ==\x9c", "\ufffd52;c;YQ==\ufffd"),
        (b"\xc0\x9b[21t\xe0\x80\x9b", "\ufffd\ufffd[21t\ufffd"),
        (b"\x1b]52;c;never ended\nnext line", "\nnext line"),
        (b"\x1b]52;c;YQ==\xc2\x9cafter", "after"),
        (b"\x1b[?2;25;38h", "\x1b[?25h"),
        (b"last\x1b]52;c;", "last"),
    ],
)
def test_odd_forms(box, text, expected):
    box.write("out", text)
    assert shown(box, box.program, "run", "cat", "out") == expected.encode()


def test_a_single_byte_terminal_gets_no_control_within_utf8(box):
    box.write("out", b"caf\xe9 " + "”".encode())
    assert shown(box, box.program, "run", "cat", "out", LANG="de_DE.ISO-8859-1") == b"caf\xe9 \xe2??"


@pytest.mark.parametrize(
    "streams, redirect, options",
    [
        (["stderr"], ">&2", []),
        (["stdout"], "", []),
        (["stdin"], ">&0", []),
        (["stdin"], ">/dev/tty", []),
        (["stdout"], "", ["--secret", "LANG"]),
        (["stdout"], "", ["--max-output", "1M"]),
        (["stdout"], "", ["--backend", "landlock"]),
    ],
    ids=str,
)
def test_every_way_to_the_terminal(box, streams, redirect, options):
    box.write("out", b"a" + CLIPBOARD + b"b")
    assert shown(box, box.program, "run", *options, "--", "sh", "-c", f"cat out {redirect}", streams=streams) == b"ab"


def test_bubblewraps_stand_in_filters_nothing(box):
    box.write("out", CLIPBOARD)
    assert shown(box, box.programs / "cordon-bwrap", "--ro-bind", "/", "/", "cat", "out") == CLIPBOARD


@pytest.mark.user_only
def test_tmux_keeps_its_clipboard_and_real_programs_look_the_same(box):
    box.write("out", CLIPBOARD)
    box.write("a.c", "int main(void) { return 0; } /* é */\n" * 3)
    box.write("conf", "set -g set-clipboard on\nset -g allow-passthrough on\nset -g default-shell /bin/sh\n")
    script = f"""
        tmux() {{ command tmux -S {box.outside}/socket -f conf "$@"; }}
        trap 'tmux kill-server' EXIT
        tmux new-session -d cat
        screen_of() {{
          tmux new-window "$1; cat"
          for _ in $(seq 600); do tmux capture-pane -p | grep -q "$2" && break; sleep 0.05; done
          tmux capture-pane -ep
        }}
        same() {{ screen_of "$CORDON run -- $1" "$2" >inside; screen_of "$1" "$2" | diff inside -; }}
        same "vim -Rn -u NONE -i NONE -c 'syntax on' -c 'set number ruler ls=2' a.c" All
        same "less -N a.c" END
        screen_of "$CORDON run cat out; echo over" over >/dev/null; tmux list-buffers; echo and
        screen_of "cat out; echo over" over >/dev/null; tmux show-buffer"""
    assert box.host_sh(script) == "and\ncanary"


@pytest.mark.user_only
def test_json_with_a_commands_text_holds_no_control(box):
    box.write("out", "a\x9db")
    reply = box.cordon("batch", input='{"id": 1, "command": ["cat", "out"]}\n').stdout
    assert json.loads(reply)["stdout"] == "a\x9db" and "\x9d" not in reply
    limits = [word for name in ("memory", "cpus", "pids") for word in (f"--{name}", "none")]
    done = box.cordon("verify", *limits, "--report", box.outside / "report", "--", "sh", "-c", "cat out; false")
    report = (box.outside / "report").read_text()
    assert json.loads(report)["stages"][0]["stdout"] == "a\x9db" and "\x9d" not in report + done.stderr
