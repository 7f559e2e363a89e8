"""Checks cases in a child process, which a crash or a hang may take down."""

import multiprocessing
import os
import signal
import tempfile

from tests.fuzz.comparing import Failure, check

HANG_SECONDS = 120


def serve(connection, cache):
    os.environ.update(KERNELCTL_CACHE_DIR=cache, KERNELCTL_VERIFY="1")
    connection.send("ready")
    for case, find_races in iter(connection.recv, None):
        failure = check(case, lambda run: connection.send(("run", run)), find_races)
        connection.send(("done", failure))


class Worker:
    def __init__(self):
        self.process = None
        self.cache = tempfile.TemporaryDirectory(prefix="kernelctl-fuzz-")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.cache.cleanup()

    def start(self):
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, self.cache.name), daemon=True)
        self.process.start()
        theirs.close()
        self.connection.recv()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.connection.close()
        self.process = None

    def check(self, case, find_races=False, patience=HANG_SECONDS):
        """None, or the Failure and the case narrowed to the run that failed."""
        if not self.process:
            self.start()
        self.connection.send((case, find_races))
        narrowed = case
        try:
            while self.connection.poll(patience):
                kind, message = self.connection.recv()
                if kind == "done":
                    return message and (message, narrowed)
                inputs, settings = message
                narrowed = case._replace(inputs=(inputs,), settings=(settings or {},))
            failure = Failure("hang", f"no answer in {patience} seconds")
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.process.exitcode
            failure = Failure("crash", signal.Signals(-code).name if code < 0 else f"exit {code}")
        self.stop()
        return failure, narrowed
