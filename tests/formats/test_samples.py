"""What each release stored still opens, and what it offered is still there. See make_samples.py."""

import shutil
from pathlib import Path

import pytest

from kernelctl.bench.baselines import load_baseline
from kernelctl.cache.measurements import load_tunings
from kernelctl.cache.store import Cache
from tests.formats.interface import SOURCE, describe_interface
from tests.support.bench import bench
from tests.support.cli import invoke

FOLDER = Path(__file__).parent


@pytest.fixture(params=sorted(FOLDER.glob("[0-9]*")), ids=lambda path: path.name)
def samples(request):
    return request.param


def assert_the_cache_opens():
    assert invoke("cache", "verify").code == 0
    (listed,) = invoke("cache", "ls", "--json").json["kernels"]
    assert (listed["name"], listed["lang_tag"]) == ("gather", "toml")
    (kernel,) = invoke("cache", "inspect", "gather", "--json").json["kernels"]
    assert (kernel["doc"], kernel["checks_kept"]) == ("Fetch and double.", 1)
    assert [(loop["line"], loop["lanes"]) for loop in kernel["loops"]] == [(3, 4)]
    assert "2 * x[where[i]]" in invoke("cache", "inspect", "gather").out
    (name,) = Cache().folder.names("tuning")
    assert load_tunings(Cache(), name) == {"n=32..127": {"lanes": 4}}
    run = invoke("run", SOURCE, "x=[1, 2]", "where=[1, 0]", "--json")
    assert run.json["outputs"]["out"]["values"] == [4, 2]
    return kernel


def test_a_cache_folder(samples, cache_dir):
    shutil.copytree(samples / "entries", cache_dir / "entries")
    for path in cache_dir.glob("*/*"):
        path.chmod(0o600)
    assert invoke("cache", "stats", "--json").json["misses"] == 1
    (run,) = assert_the_cache_opens()["performance"]["runs"]
    assert (run["command"], run["sizes"]) == ("bench", {"n": 100})


def test_a_bundle(samples, cache_dir):
    assert invoke("cache", "import", samples / "cache.bundle", "--json").json["entries"] == 1
    assert_the_cache_opens()


def test_the_interface(samples, cache_dir):
    released = set((samples / "interface.txt").read_text().splitlines())
    assert released - describe_interface(cache_dir) == set()


def test_a_baseline(samples):
    (saved,) = load_baseline(samples / "baseline.toml").times.values()
    (result,) = bench(SOURCE, "--baseline", samples / "baseline.toml", "--json").json["results"]
    assert result["old_median_ns"] == saved.value > 0
