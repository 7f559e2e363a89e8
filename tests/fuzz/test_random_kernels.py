import pytest

from tests.fuzz.campaign import try_seed
from tests.fuzz.worker import Worker

BATCH = 10


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


@pytest.mark.parametrize("first", range(0, 80, BATCH))
def test_compiled_code_agrees_with_the_reference(worker, first):
    for seed in range(first, first + BATCH):
        if report := try_seed(worker, seed, shrink_seconds=15):
            pytest.fail(report, pytrace=False)
