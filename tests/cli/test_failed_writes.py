"""A write that stops half way loses nothing. A limit on file sizes stops it, for real."""

import multiprocessing
import os
import resource
import signal
from pathlib import Path

import pytest

from tests.support.cli import invoke

QUICK = ["--budget", "0.002", "--limits", "none"]
WRITERS = {
    "out.npz": ["run", "saxpy", "n=100", "-o", "out.npz"],
    "saxpy.s": ["compile", "saxpy", "--emit", "asm", "-o", "saxpy.s"],
    "base.toml": ["bench", "saxpy", "n=8", *QUICK, "--save", "base.toml"],
    "run.pftrace": ["run", "saxpy", "n=8", "--trace", "run.pftrace"],
    "warm.bundle": ["cache", "export", "warm.bundle"],
}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, cache_dir):
    monkeypatch.chdir(tmp_path)
    assert invoke("compile", "saxpy").code == 0


def with_little_room(words, killed):
    """The exit code of a process that fails, or is killed, when a file passes 100 bytes."""

    def child():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        os._exit(invoke(*words).code)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(300)
    return process.exitcode


@pytest.mark.parametrize("name", WRITERS)
def test_an_earlier_file_survives(name):
    words = WRITERS[name]
    assert invoke(*words).code == 0
    earlier, names = Path(name).read_bytes(), sorted(os.listdir())
    assert with_little_room(words, killed=False) == 2
    assert (Path(name).read_bytes(), sorted(os.listdir())) == (earlier, names)
    # Without the cache, the first file to be written is the one in question.
    words = words if words[0] == "cache" else [*words, "--no-cache"]
    assert with_little_room(words, killed=True) == -signal.SIGXFSZ
    assert Path(name).read_bytes() == earlier


@pytest.mark.parametrize(("killed", "code"), [(False, 0), (True, -signal.SIGXFSZ)])
def test_the_cache_survives(killed, code):
    assert with_little_room(["run", "dot", "n=8"], killed) == code
    assert with_little_room(["run", "saxpy", "n=8"], killed) == code
    assert invoke("cache", "verify", "--json").json == {"format": 1, "entries": 1, "damaged": []}
    assert invoke("cache", "stats", "--json").json["misses"] == 1
    assert invoke("run", "saxpy", "n=8", "--json").json["cached"]


@pytest.mark.parametrize(
    "words",
    ["bench dot --save mine.toml", "run dot --trace mine.toml", "cache export mine.toml"],
)
def test_a_slip_never_replaces_a_kernel(words):
    assert invoke("new", "mine.toml").code == 0
    kernel = Path("mine.toml").read_text()
    assert (invoke(*words.split()).code, Path("mine.toml").read_text()) == (2, kernel)
