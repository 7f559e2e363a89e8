"""A pytest plugin that holds every use of Vulkan to Khronos's validators, and helpers for it."""

import os
import re
import shutil
import subprocess
from functools import cache

import pytest

LAYER = "VK_LAYER_KHRONOS_validation"
_REPORTS = ("Validation Error", "Validation Warning", "Validation Performance Warning")


def pytest_configure(config):
    # The loader reads these once in a process, and passes over a layer that is not installed.
    os.environ["VK_INSTANCE_LAYERS"] = LAYER
    os.environ["VK_LAYER_ENABLES"] = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
    os.environ["VK_LAYER_DISABLES"] = "VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT"
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"  # it is in the user's home folder


def reports_in(text):
    return [line for line in text.splitlines() if any(report in line for report in _REPORTS)]


def _loop_limit(error):
    """The fault that a driver with a known limit gives instead of a long serial loop's result."""
    message = getattr(error, "message", None)
    known = re.fullmatch(r"the Vulkan driver cut a long loop short .*Mesa 2[0-5]\..*", str(message))
    return message if known else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """The layer writes to standard output, where pytest captures it."""
    report = yield
    if call.excinfo and (reason := _loop_limit(call.excinfo.value)):
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], reason)
    if call.when == "call" and not report.failed and (found := reports_in(report.capstdout)):
        report.outcome, report.longrepr = "failed", "\n".join(found)
    return report


def lacking(what):
    """Skip the test, except in CI, which has to install everything."""
    if os.environ.get("CI") == "true":
        pytest.fail(what, pytrace=False)
    pytest.skip(what)


@cache
def _what_is_missing():
    from kernelctl.targets import get_target
    from kernelctl.targets.vulkan.adapters import library

    if reason := get_target("vulkan").unavailable():
        return reason
    layers = [layer.layerName for layer in library().vkEnumerateInstanceLayerProperties()]
    if os.environ.get("CI") == "true" and LAYER not in layers:
        return f"the layer {LAYER} is not installed"
    return None


def require_driver():
    if reason := _what_is_missing():
        lacking(reason)


def spirv_tool(name, *arguments, data, environment=("--target-env", "vulkan1.2")):
    if not shutil.which(name):
        lacking(f"{name}, from spirv-tools, is not installed")
    command = [name, *environment, *arguments, "-"]
    done = subprocess.run(command, input=data, capture_output=True, timeout=120)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout


@pytest.fixture(autouse=True)
def _vulkan_as_the_default_target():
    if os.environ.get("KERNELCTL_TARGET", "").startswith("vulkan"):
        require_driver()
