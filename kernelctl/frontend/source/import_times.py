"""When each module was imported, which tells whether its file has been saved since.

Bytecode cannot always tell: it keeps nothing of an annotation such as `total: f64 = 0.0`.
"""

import os
import sys
import time
from importlib.machinery import SourceFileLoader
from types import FunctionType

_TIMES: dict[str, int] = {}


class _Clock:
    """A finder that finds nothing, and is asked at each import and reload."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        _TIMES[name] = time.time_ns()


def watch_imports() -> None:
    _TIMES.update(dict.fromkeys(list(sys.modules), time.time_ns()))
    sys.meta_path.insert(0, _Clock)


def was_saved_since_import(function: FunctionType) -> bool:
    scope, file = function.__globals__, function.__code__.co_filename
    name = scope.get("__name__", "")
    is_imported = getattr(sys.modules.get(name), "__dict__", None) is scope and name in _TIMES
    if not is_imported or type(scope.get("__loader__")) is not SourceFileLoader:
        return False
    if "IPython.extensions.autoreload" in sys.modules:  # it puts in new code with no import
        return False
    try:
        return os.stat(file).st_ctime_ns > _TIMES[name]
    except OSError:
        return False
