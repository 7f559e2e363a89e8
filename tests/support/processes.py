"""Helpers for tests of threads and processes."""

import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager

import kernelctl as kc

# Only ever reached by a hang.
DEADLINE_SECONDS = 120


@contextmanager
def threads(count):
    before = kc.set_thread_count(count)
    try:
        yield
    finally:
        kc.set_thread_count(before)


def python_frames(function, *args, **kwargs):
    """The names of the Python functions that a call runs."""
    frames = []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code.co_name))
    try:
        function(*args, **kwargs)
    finally:
        sys.setprofile(None)
    return frames


def run(*command, folder=None, **options):
    """The standard output of a command, which must succeed."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=DEADLINE_SECONDS,
        **options,
    )
    assert done.returncode == 0, f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def run_script(folder, text, *arguments, **options):
    """Runs `text` as main.py in a new interpreter that takes Ctrl-C, and gives its output."""
    (folder / "main.py").write_text(textwrap.dedent(text))
    command = (sys.executable, "main.py", *arguments)
    return run(*command, folder=folder, preexec_fn=_take_interrupts, **options)


def _take_interrupts():
    """A shell starts its background jobs with them ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
