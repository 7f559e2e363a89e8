"""Random generators and seeds in the shell."""

import numpy as np
import pytest

from tests.support.cli import invoke

SOURCE = """\
import random
import numpy as np
from kernelctl import kernel, prange

UNSEEDED = np.random.default_rng()

@kernel
def three(rng: np.random.Generator):
    return rng.random(), np.random.rand(), random.random()

@kernel
def noise(n=5):
    out = UNSEEDED.random(n)
    for i in prange(n):
        out[i] += np.random.rand()
    return out
"""


@pytest.fixture(autouse=True)
def _source(tmp_path, monkeypatch):
    (tmp_path / "draws.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)


def test_the_seed_selects_every_stream():
    def drawn(*words):
        return invoke("run", "draws.py:three", "--json", *words).json["result"]

    first, second = drawn(), drawn("--seed", "1")
    assert first == drawn("rng=default_rng") and not {*first} & {*second}
    assert drawn("rng=default_rng(7)")[0] == np.random.default_rng(7).random()


def test_each_run_of_a_check_starts_from_the_same_states():
    assert invoke("run", "draws.py:noise", "--check").code == 0


def test_both_sides_of_a_comparison_draw_the_same_numbers():
    words = "--against", "draws.py:three", "--limits", "none", "--budget", "0.01"
    result = invoke("bench", "draws.py:three", *words)
    assert result.code == 0 and "differ" not in result.err
