"""A kernel's example: a table of values, or a function that makes one."""

import os
from collections.abc import Mapping
from typing import Any

from kernelctl.errors import ArgumentError, Span
from kernelctl.inputs.generators import random_stream
from kernelctl.inputs.grammar import Value, blaming, parse_value
from kernelctl.language.source import KernelSource
from kernelctl.lazy import lazy_property


def example_keywords(source: KernelSource) -> dict[str, Any]:
    """The keyword defaults of an example function, which are its sizes."""
    if not callable(source.example):
        return {}
    import inspect

    parameters = list(inspect.signature(source.example).parameters.values())[1:]
    return {item.name: item.default for item in parameters if item.default is not item.empty}


class Example:
    """Runs no function, and opens no file, until a value is asked for."""

    def __init__(self, source: KernelSource, overrides: Mapping[str, Any], seed: int) -> None:
        self._source = source
        self._seed = seed
        self._parsed: dict[str, Value] = {}
        self.keywords = {
            name: overrides.get(name, default) for name, default in example_keywords(source).items()
        }

    @lazy_property
    def entries(self) -> Mapping[str, Any]:
        example = self._source.example
        if not callable(example):
            return example or {}
        try:
            made = example(random_stream(self._seed, ""), **self.keywords)
        except Exception as error:
            raise self._failure(error) from error
        if not isinstance(made, Mapping):
            message = f"the example function must return a dict, not a {type(made).__name__}"
            raise ArgumentError(message, self._source.span)
        return {**self.keywords, **made}

    def get(self, name: str) -> Value | None:
        if name in self.entries and name not in self._parsed:
            with blaming(f"the example's {name}"):
                folder = os.path.dirname(self._source.path)
                self._parsed[name] = parse_value(name, self.entries[name], folder)
        return self._parsed.get(name)

    def _failure(self, error: Exception) -> ArgumentError:
        import traceback

        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == self._source.path]
        span = Span(self._source.path, lines[-1] or 1) if lines else self._source.span
        return ArgumentError(f"the example function raised {type(error).__name__}: {error}", span)
