import io
import json
import os
import pty
import signal
import subprocess
import sys
import tomllib
import tracemalloc

import pytest
from rich.console import Console

from kernelctl.cli.application import COMMANDS
from kernelctl.cli.rendering import (
    Listing,
    Table,
    format_duration,
    print_blocks,
    to_markdown,
    to_toml,
)
from kernelctl.version import VERSION
from tests.support.cli import invoke

PROGRAM = [sys.executable, "-m", "kernelctl"]
NOISY = """\
from kernelctl import dims, f32, kernel

print("importing", flush=True)
(n,) = dims("n")

@kernel(example={"n": 1})
def noisy(x: f32[n]):
    print("running", n)

@kernel(example={"n": 1})
def endless(x: f32[n]):
    print("running")
    while x[0] < 2:
        x[0] *= 0.5
"""


@pytest.fixture
def noisy(tmp_path):
    (tmp_path / "noisy.py").write_text(NOISY)
    return str(tmp_path / "noisy.py")


def spawn(*words, **keywords):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*PROGRAM, *words], text=True, **streams | keywords)


def test_version():
    assert invoke("--version") == (0, f"kernelctl {VERSION}\n", "")


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_has_examples_and_fits_80_columns(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result = invoke(*command, "--help")
    assert result.code == 0 and "Examples:\n  kernelctl " in result.out
    assert max(map(len, result.out.splitlines())) <= 80


@pytest.mark.parametrize(
    "words",
    [
        "rnu --json",
        "cache sl --json",
        "run --json",
        "run saxpy --chekc --json",
        "run --format json saxpy --threads",
    ],
)
def test_a_usage_error_is_json_too(words):
    result = invoke(*words.split())
    assert (result.code, result.json["format"]) == (2, 1)
    assert result.json["error"].keys() >= {"kind", "message", "file", "line"}
    assert result.json["error"]["message"] in result.err


def test_a_bug_exits_70(monkeypatch):
    monkeypatch.setattr("kernelctl.cli.targets._record", lambda name: 1 / 0)
    result = invoke("targets", "--json")
    assert (result.code, result.json["error"]["kind"]) == (70, "internal")
    assert "a bug in kernelctl" in result.err


def test_targets_says_what_is_missing():
    records = invoke("targets", "--json").json["targets"]
    assert records[0]["name"] == "cpu" and records[0]["runs"]
    assert all(record["missing"] for record in records if not record["runs"])


@pytest.mark.parametrize("command", ["run", "compile"])
def test_names_from_files_stay_text(tmp_path, command):
    path = tmp_path / "odd.toml"
    path.write_text('name = "[/b]:x:\\u001b[2J"\nbody = "return 1"\n[args]\n')
    result = invoke(command, path)
    assert result.code == 0 and "[/b]:x:\\x1b[2J" in result.out
    assert "\x1b" not in result.out + invoke(command, path, "q=1").err


@pytest.mark.parametrize(("columns", "lines"), [(80, 1), (36, 2), (20, 3)])
def test_a_piped_table_wraps_sentences_and_never_splits_a_name(columns, lines):
    screen = Console(file=io.StringIO(), width=columns, force_terminal=False)
    row = ["a_rather_long_name", "m=1 n=2 k=3", "1 ms"]
    print_blocks(screen, [Table("", ["name", "sizes", "time"], [row], ["time"])])
    shown = screen.file.getvalue().splitlines()[2:]
    assert len(shown) == lines and shown[0].startswith(row[0]) and shown[0].endswith("1 ms")
    assert not any(line.endswith(" ") for line in shown)


def test_a_long_table_looks_like_a_short_one():
    def lines(count):
        screen = Console(file=io.StringIO(), width=80, force_terminal=False)
        rows = [["a", 1, None], ["longer", 1000, "some words"]] * count
        print_blocks(screen, [Table("Title", ["name", "n", "note"], rows, ["n"])])
        return screen.file.getvalue().splitlines()

    assert lines(1000)[:5] == lines(1) and len(lines(1000)) == 2003


def test_markdown_and_toml_escape_what_they_must():
    table = Table("", ["name"], [["a|b <i>*c*</i> snake_case\nnext"]])
    assert r"| a\|b \<i\>\*c\*\</i\> snake_case<br>next |" in to_markdown([table])
    assert to_markdown([Listing("```")]) == "````text\n```\n````\n"
    assert tomllib.loads(to_toml({"a": None, "b": 2**64 - 1})) == {"b": str(2**64 - 1)}
    assert [*map(format_duration, (12, 999.9, 1.5e6, 4e12))] == [
        "12 ns",
        "1 µs",
        "1.5 ms",
        "4000 s",
    ]


def test_a_short_timeout_does_not_let_unchecked_code_run_wild(tmp_path):
    body = "for i in range(10**7):\\n    x[0] += 1\\nx[k] = 0"
    (tmp_path / "wild.toml").write_text(f'body = "{body}"\nargs = {{ x = "i64[2]", k = "int" }}')
    flags = "--check", "--timeout", "2", "--set", "checked=false"
    process = spawn("run", tmp_path / "wild.toml", "k=1e11", *flags)
    assert "out of range" in process.communicate(timeout=120)[1] and process.returncode == 4


def test_what_a_kernel_prints_never_spoils_json(noisy):
    out, err = spawn("run", f"{noisy}:noisy", "--json").communicate(timeout=120)
    assert json.loads(out)["name"] == "noisy"
    assert "importing" in err and "running 1" in err


@pytest.mark.parametrize("command", ["run", "bench", "tune"])
def test_an_absurd_size_is_refused_before_anything_is_allocated(command):
    tracemalloc.start()
    result = invoke(command, "saxpy", "n=1e13", "--json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.code, peak < 100 << 20) == (2, True) and "74,505.8 GiB" in result.err


@pytest.mark.parametrize("setting", ["checked=true", "checked=false"])
def test_a_timeout_exits_4(noisy, setting):
    flags = "--timeout", "0.1", "--check", "--json", "--set", setting
    result = invoke("run", f"{noisy}:endless", *flags)
    assert (result.code, result.json["error"]["kind"]) == (4, "fault")


def test_ctrl_c_exits_130_with_no_file(noisy, tmp_path):
    process = spawn(
        *("run", f"{noisy}:endless", "--json", "-o", str(tmp_path / "out.npz"), "--timeout=120"),
        *("--trace", str(tmp_path / "out.pftrace")),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert "running\n" in iter(process.stderr.readline, "")
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, json.loads(out)["error"]["kind"]) == (130, "interrupted")
    assert "Traceback" not in err and not list(tmp_path.glob("*out*"))


@pytest.mark.parametrize("words", ["--help", "targets", "targets --json"])
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn(*words.split(), stdout=writer)
    os.close(writer)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)


def test_closed_streams_are_as_good_as_empty_ones():
    process = spawn("demangle", preexec_fn=lambda: (os.close(0), os.close(2)))
    assert (process.communicate(timeout=120)[0], process.returncode) == ("", 0)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal_obeys_no_color(no_color):
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    process = spawn("targets", stdout=terminal, env=environment)
    process.communicate(timeout=120)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert (b"\x1b[32m" in shown) == (not no_color)


def test_a_run_imports_only_what_it_uses():
    script = (
        "import sys; from kernelctl.cli import main; "
        "assert main(['run', 'saxpy', 'n=8', '--json']) == 0; print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    unused = {"pydantic", "rich", "kernelctl.cli.compile", "kernelctl.reference", "csv"}
    assert not unused & set(done.stderr.split())
