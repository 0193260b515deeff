"""Pipes on the standard streams: each end gives only its own access, and acts as a pipe does."""

import os
import random
import socket
import subprocess
from collections import Counter

import pytest
from harness import ended

BACKENDS = pytest.mark.parametrize("backend", ["native", "landlock"])
# Prints what the other end of its stdout holds. As the pipe's owner, it may first change the mode.
STEAL = "chmod 666 /dev/stdout; exec 3>&1; dd if=/dev/fd/3 iflag=nonblock status=none >&2; true"


@BACKENDS
def test_the_command_cannot_read_what_others_wrote_to_its_stdout(box, backend):
    def stolen_and_left(*prefix):
        script = '{ echo canary; "$@" 2>stolen; touch done; } | { until [ -e done ]; do sleep 0.01; done; rm done; cat; }'
        left = box.host("bash", "-c", script, "bash", *prefix, "sh", "-c", STEAL).stdout
        return "canary" in (box.workspace / "stolen").read_text(), left

    assert stolen_and_left() == (True, "")
    assert stolen_and_left(box.program, "run", "--backend", backend, "--") == (False, "canary\n")


@BACKENDS
def test_the_command_cannot_add_to_the_script_that_a_shell_reads_from_a_pipe(box, backend):
    attack = "sh -c 'chmod 666 /dev/stdin; echo echo injected > /dev/stdin' 2>/dev/null"
    assert box.host_sh(f'echo "{attack}; true" | bash') == "injected\n"
    assert box.host_sh(f'echo "$CORDON run --backend {backend} -- {attack}; true" | bash') == ""


@pytest.mark.parametrize("taken", [0, 1, 4096, 65537, 3_000_001])
def test_the_next_reader_gets_exactly_what_the_command_left(box, taken):
    data = random.Random(1).randbytes(4 << 20)
    box.write("data", data)
    box.host_sh(f"cat data | {{ $CORDON run -- head -c {taken} | cat > first; cat > rest; }}")
    assert (box.workspace / "first").read_bytes() == data[:taken]
    assert (box.workspace / "rest").read_bytes() == data[taken:]


def test_a_named_pipe_loses_nothing_either(box):
    script = "mkfifo fifo; seq 3 > fifo & { $CORDON run -- sh -c 'read a; echo got $a'; cat; } < fifo"
    assert box.host_sh(script) == "got 1\n2\n3\n"


def test_a_pipe_that_is_open_both_ways_gains_nothing(box):
    script = "mkfifo fifo; exec <>fifo; seq 3 >&0; $CORDON run -- sh -c 'read a; echo got $a'; echo end >&0; head -3"
    assert box.host_sh(script) == "got 1\n2\n3\nend\n"


@BACKENDS
@pytest.mark.parametrize("shared", [False, True])
def test_a_second_reader_of_stdin_is_never_passed_over_in_silence(box, backend, shared):
    """The command sees that there is input, the test takes the first line, and then the command reads."""
    box.write("late.py", "import os, select, time\nselect.select([0], [], [])\nprint(flush=True)\n"
              "while not os.path.exists('go'): time.sleep(0.01)\nprint(os.read(0, 2))")  # fmt: skip
    reader, writer = os.pipe()
    os.write(writer, b"1\n2\n3\n")
    options = ["--backend", backend, *(["--keep-fd", "0"] if shared else [])]
    with ended(box.popen(box.program, "run", *options, "--", "python3", "late.py", stdin=reader)) as process:
        process.stdout.readline()
        assert os.read(reader, 2) == b"1\n"
        box.write("go")
        out, err = process.communicate(timeout=60)
    os.close(reader), os.close(writer)
    if shared:
        assert (process.returncode, out) == (0, "b'2\\n'\n")
    else:
        assert process.returncode == 125 and "--keep-fd 0" in err


@BACKENDS
def test_a_page_that_changes_in_the_pipe_is_not_taken_for_a_second_reader(box, backend):
    """Some versions of cat splice a file, and so the pipe holds the file's own pages."""
    box.write("late.py", "import os, select\nselect.select([0], [], [])\n"
              "os.write(os.open('file', os.O_WRONLY), b'new')\nprint(os.read(0, 3))")  # fmt: skip
    reader, writer = os.pipe()
    with box.write("file", "old, and more").open() as file:
        os.splice(file.fileno(), writer, 100)
    os.close(writer)
    assert box.out("python3 late.py", "--backend", backend, stdin=reader) == "b'new'\n"
    assert os.read(reader, 100) == b", and more"
    os.close(reader)


def test_a_dialogue_through_both_pipes(box):
    with ended(box.popen(box.program, "run", "--", "sh", "-c", "while read a; do echo $a$a; done", stdin=subprocess.PIPE)) as process:
        for number in range(200):
            print(number, file=process.stdin, flush=True)
            assert process.stdout.readline() == f"{number}{number}\n"
        assert process.communicate(timeout=60) == ("", "") and process.returncode == 0


def test_lines_of_runs_that_share_a_pipe_stay_whole(box):
    write = "import os, sys\nfor _ in range(3000): os.write(1, sys.argv[1].encode() * 999 + b'\\n')"
    box.write("write.py", write)
    lines = box.host_sh("for a in a b c; do $CORDON run -- python3 write.py $a & done; wait").splitlines()
    assert len(lines) == 9000 and set(lines) == {letter * 999 for letter in "abc"}


def test_output_that_fits_a_pipe_needs_no_reader_until_the_end(box):
    script = "for a in $(seq 40); do echo $a; sleep 0.002; done; head -c 60000 /dev/zero"
    with ended(box.popen(box.program, "run", "--", "sh", "-c", script)) as process:
        assert process.wait(60) == 0 and len(process.stdout.read()) == 60111


def test_a_silent_command_learns_that_its_reader_has_left(box):
    wait = "import select; p = select.poll(); p.register(1, 0); print('a', flush=True); p.poll()"
    assert box.host_sh(f'$CORDON run -- python3 -c "{wait}" | head -1') == "a\n"


@pytest.mark.parametrize("arguments", [["run", "--", "seq", "100000"], ["policy", *["--env", "A" * 1000] * 200]], ids=["run", "policy"])
def test_a_non_blocking_stdout_loses_nothing(box, arguments):
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    with open(reading) as pipe, ended(box.popen(box.program, *arguments, stdout=writing)) as process:
        os.close(writing)
        assert "".join(iter(lambda: pipe.read(64), "")) == box.cordon(*arguments).stdout
        assert process.wait(60) == 0


@pytest.mark.parametrize(
    "options, end, channel",
    [
        ("--secret TOKEN", "\n", os.pipe),
        ("--max-output 1G", "\n", os.pipe),
        ("--max-output 1G", "\0", os.pipe),
        ("--secret TOKEN", "\n", lambda: [end.detach() for end in socket.socketpair()]),
    ],
    ids=["secret", "limit", "nul", "socket"],
)
def test_the_lines_of_runs_that_share_an_output_stay_whole(box, options, end, channel):
    source, sink = channel()
    script = f"import os, sys\nfor _ in range(10_000): os.write(1, (sys.argv[1] * 99 + {end!r}).encode())"
    argv = [box.program, "run", *options.split(), "python3", "-c", script]
    runs = [box.popen(*argv, letter, stdout=sink, env={"TOKEN": "canary-value"}) for letter in "WXYZ"]
    os.close(sink)
    # Small reads keep the channel full, so that the writers take turns.
    output = b"".join(iter(lambda: os.read(source, 512), b"")).decode()
    os.close(source)
    assert [run.communicate()[1] for run in runs] == [""] * 4
    assert Counter(output.split(end)[:-1]) == {letter * 99: 10_000 for letter in "WXYZ"}
