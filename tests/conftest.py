"""Every test runs with the IR verifier on, and never touches the user's own cache."""

import os
import shutil
import tempfile

import pytest

pytest_plugins = ["tests.support.vulkan"]


def pytest_addoption(parser):
    purpose = "do not also build the language's kernels for CUDA"
    parser.addoption("--no-ptx", dest="ptx", action="store_false", help=purpose)


def pytest_configure(config):
    # Set before collection, since test modules may compile kernels as they are imported.
    folder = tempfile.mkdtemp(prefix="kernelctl-tests-")
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    os.environ["KERNELCTL_CACHE_DIR"] = folder
    os.environ["KERNELCTL_VERIFY"] = "1"
    os.environ.pop("KERNELCTL_CACHE_MAX_SIZE", None)


@pytest.fixture(autouse=True, scope="session")
def _survive_edits_to_the_checkout():
    """A process stops caching once the compiler's files change, as they may during a long run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kernelctl.ir.identity.compiler_was_replaced", lambda: False)
        yield


@pytest.fixture
def cache_dir(tmp_path, monkeypatch):
    """An empty cache for this test and the processes that it starts."""
    monkeypatch.setenv("KERNELCTL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
