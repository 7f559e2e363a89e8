"""A write that stops half way loses nothing. A limit on file sizes stops it, for real."""

import multiprocessing
import os
import re
import resource
import signal
import tempfile
from pathlib import Path

import pytest

from kernelctl.cache.measurements import load_tunings, store_tuning
from kernelctl.cache.store import Cache
from kernelctl.inputs.saving import replacing, save_bytes
from kernelctl.targets.cpu.linking import find_linker
from tests.support.cli import invoke

QUICK = ["--budget", "0.002", "--limits", "none"]
WRITERS = {
    "out.npz": ["run", "saxpy", "n=100", "-o", "out.npz"],
    "out.npy": ["run", "saxpy", "n=10000", "-o", "out.npy"],
    "saxpy.so": ["compile", "saxpy", "--emit", "so", "-o", "saxpy.so"],
    "sweep.svg": ["bench", "saxpy", "n=8,16", *QUICK, "--plot", "sweep.svg"],
    "saxpy.s": ["compile", "saxpy", "--emit", "asm", "-o", "saxpy.s"],
    "base.toml": ["bench", "saxpy", "n=8", *QUICK, "--save", "base.toml"],
    "run.pftrace": ["run", "saxpy", "n=8", "--trace", "run.pftrace"],
    "warm.bundle": ["cache", "export", "warm.bundle"],
}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, cache_dir):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert invoke("compile", "saxpy").code == 0


def exit_code_of(child):
    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(300)
    return process.exitcode


def limit_files(killed, size=100):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def with_little_room(words, killed, says="", size=100):
    """The exit code of a process that fails, or is killed, when a file passes `size` bytes."""

    def child():
        limit_files(killed, size)
        result = invoke(*words)
        os._exit(result.code if re.search(says, result.err) else 99)

    return exit_code_of(child)


@pytest.mark.parametrize("name", WRITERS)
def test_an_earlier_file_survives(name):
    if name == "saxpy.so" and not find_linker():
        pytest.skip("no linker")
    words = WRITERS[name]
    assert invoke(*words).code == 0
    earlier, names = Path(name).read_bytes(), sorted(os.listdir())
    assert with_little_room(words, killed=False, says=r"cannot write \S+: File too large") == 2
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


def test_a_write_that_fails_past_the_header_gives_its_cause():
    says = "cannot write out.npy: File too large"
    assert with_little_room(WRITERS["out.npy"], killed=False, says=says, size=1000) == 2


@pytest.mark.parametrize(("killed", "code"), [(False, 2), (True, -signal.SIGXFSZ)])
def test_the_cache_survives_an_import(killed, code):
    assert invoke("cache", "export", "warm.bundle").code == 0
    assert with_little_room(["cache", "import", "warm.bundle"], killed) == code
    assert invoke("cache", "verify", "--json").json == {"format": 1, "entries": 1, "damaged": []}


@pytest.mark.parametrize(("killed", "code"), [(False, 0), (True, -signal.SIGXFSZ)])
def test_an_earlier_tuning_survives(cache_dir, killed, code):
    cache, name = Cache(cache_dir), f"{0:032}.tuning"

    def child():
        limit_files(killed)
        os._exit(store_tuning(cache, name, "saxpy", {"n": 8}, {"lanes": 8}))

    assert store_tuning(cache, name, "saxpy", {"n": 8}, {"lanes": 4})
    assert exit_code_of(child) == code
    assert list(load_tunings(cache, name).values()) == [{"lanes": 4}]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_request_to_end_leaves_no_unfinished_file(number):
    def child():
        signal.signal(number, signal.SIG_DFL)
        save_bytes("out.npz", b"earlier")
        # Between writes, only the default ends a process at once while a kernel runs.
        assert signal.getsignal(number) == signal.SIG_DFL
        with replacing("out.npz"):
            signal.raise_signal(number)

    assert exit_code_of(child) == -number
    assert (sorted(os.listdir()), Path("out.npz").read_bytes()) == (
        ["cache", "out.npz"],
        b"earlier",
    )


@pytest.mark.parametrize(
    "words",
    ["bench dot --save mine.toml", "run dot --trace mine.toml", "cache export mine.toml"],
)
def test_a_slip_never_replaces_a_kernel(words):
    assert invoke("new", "mine.toml").code == 0
    kernel = Path("mine.toml").read_text()
    assert (invoke(*words.split()).code, Path("mine.toml").read_text()) == (2, kernel)
