"""Help, completion, suggestions, progress, colour and pipes."""

import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import pytest

from support.common import bucket_with, error_of, output
from support.paths import MTABLE

COMMANDS = [
    "serve",
    "list",
    "inspect",
    "count",
    "query",
    "search",
    "verify",
    "diff",
    "why",
    "eval",
    "export",
    "completion",
    "manual",
]


def on_terminal(*arguments, env):
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([MTABLE, *map(str, arguments)], stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        with suppress(OSError):  # That is how a terminal ends.
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    return shown.decode()


def complete(*words):
    script = """source <("$0" completion bash); COMP_WORDS=(mtable "$@"); COMP_CWORD=$#
        _mtable; echo "${COMPREPLY[@]}" """
    return subprocess.check_output(["bash", "-c", script, MTABLE, *words], text=True).split()


@pytest.mark.parametrize("command", COMMANDS)
def test_help_the_manual_and_completion_agree(command):
    text, manual = output(command, "--help"), output("manual").replace("\\-", "-")
    options = re.findall(r"^  (--\S+)", text, re.MULTILINE)
    assert f"example: mtable {command} " in text and output("help", command) == text
    assert f".SS mtable {command} " in manual and all(
        f"\\fB{option}\\fR" in manual for option in options
    )
    assert command == "completion" or complete(command, "--") == ["--help", *options]
    assert re.findall(f"from {command}' -l (\\S+)", output("completion", "fish")) == [
        option[2:] for option in options
    ]


def test_completion_of_words():
    assert complete("") == COMMANDS and complete("e") == ["eval", "export"]
    assert complete("export", "--format", "p") == ["parquet"]
    assert complete("query", "snap") == []  # The shell then offers files.


def test_suggestions(small):
    source = small[1]
    assert "did you mean export?" in error_of("exprot")
    assert "did you mean --filter?" in error_of("count", source, "--fitler=x")
    assert "did you mean tag?" in error_of("query", source, "--fields", "Tag")
    assert "did you mean tag?" in error_of("count", source, "--filter", 'tags == "a"')
    assert "did you mean vec?" in error_of("search", source, "--like", 1, "--field", "vex")
    assert "did you mean" not in error_of("query", source, "--fields", "colour")


def test_colour_only_where_it_is_wanted():
    env = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {"TERM": "xterm"}
    assert on_terminal("query", env=env).startswith("\x1b[1;31mmtable:")
    assert on_terminal("query", env=env | {"NO_COLOR": "1"}).startswith("mtable:")
    assert error_of("query", env=env).startswith("mtable:")


def test_progress_shows_on_a_terminal_and_is_erased(remote):
    remote.proxy.delay = 0.15
    shown = on_terminal("verify", remote.source, env=remote.env(TERM="xterm"))
    assert re.search(r"verify: \d+%, \d+ MB, \d+ s\r", shown)
    assert shown.rsplit("  \r", 1)[1].startswith("mtable: checked 2 segments")


@pytest.mark.parametrize("command", ["query", "export", "diff"])
def test_a_closed_pipe_ends_it_quietly(tmp_path, command):
    bucket = bucket_with(tmp_path, range(30_000))
    more = {"export": ["-"], "diff": [bucket.snapshot([])]}.get(command, [])
    with subprocess.Popen(
        [MTABLE, command, bucket.snapshot(), *more, "--format", "jsonl"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        assert b'"id":0' in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", -signal.SIGPIPE)
