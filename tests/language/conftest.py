import pytest

from kernelctl.targets.cpu.threads import set_thread_count, thread_count
from tests.support.language import Engine


@pytest.fixture(params=["compiled", "reference"])
def engine(request):
    return Engine(request.param == "compiled")


@pytest.fixture(autouse=True)
def _several_threads():
    """Whatever the machine has."""
    before = thread_count()
    set_thread_count(4)
    yield
    set_thread_count(before)
