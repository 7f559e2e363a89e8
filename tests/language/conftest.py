import pytest

from kernelctl.targets.cpu.threads import set_thread_count, thread_count
from tests.support.language import ON_CPU, Engine
from tests.support.ptx_check import ptx_assembles  # noqa: F401 (used by every test)


# The reference is the same whatever the target, so it is tested with the CPU alone.
@pytest.fixture(params=["compiled", "reference"] if ON_CPU else ["compiled"])
def engine(request):
    return Engine(request.param == "compiled")


@pytest.fixture(autouse=True)
def _several_threads():
    """Whatever the machine has."""
    before = thread_count()
    set_thread_count(4)
    yield
    set_thread_count(before)
