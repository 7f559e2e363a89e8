"""Checks cases in a child process, which a crash or a hang may take down."""

import gc
import multiprocessing
import os
import signal
import tempfile
from collections import Counter

from tests.fuzz.comparing import Failure, check

CPU_SECONDS = 60  # for one case; counted in CPU time, so that a busy machine is not a hang
_WALL_SECONDS = 900  # for a deadlock, which uses none


def serve(connection, cache):
    os.environ["KERNELCTL_CACHE_DIR"] = cache
    gc.set_threshold(100_000)  # the passes make many objects and few cycles
    for case, careful, seconds in iter(connection.recv, None):
        os.environ["KERNELCTL_VERIFY"] = str(int(careful))
        signal.setitimer(signal.ITIMER_PROF, seconds)
        result = check(case, lambda run: connection.send(("run", run)), find_races=careful)
        signal.setitimer(signal.ITIMER_PROF, 0)
        connection.send(("done", result))


class Worker:
    def __init__(self):
        self.process = None
        self.tally = Counter()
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

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.join()
            self.connection.close()
        self.process = None

    def check(self, case, careful=True, seconds=CPU_SECONDS):
        """None, or the Failure and the case narrowed to the run that failed.

        `careful` verifies the IR after each pass, and has the reference look for races.
        """
        if not self.process:
            self.start()
        self.connection.send((case, careful, seconds))
        narrowed = case
        try:
            while self.connection.poll(_WALL_SECONDS):
                kind, message = self.connection.recv()
                if kind == "done":
                    failure, tally = message
                    self.tally += tally
                    return failure and (failure, narrowed)
                inputs, build = message
                narrowed = case._replace(inputs=(inputs,), builds=(build,))
            failure = Failure("hang", f"no answer in {_WALL_SECONDS} seconds")
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.process.exitcode
            failure = Failure("crash", signal.Signals(-code).name if code < 0 else f"exit {code}")
            if code == -signal.SIGPROF:
                failure = Failure("hang", f"no answer in {seconds} seconds of CPU time")
        self.stop()
        return failure, narrowed
