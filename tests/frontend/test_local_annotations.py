"""The types that annotations of local variables name."""

from __future__ import annotations

import ast

import numpy as np

import kernelctl
from kernelctl import f32, kernel
from kernelctl.frontend.source.annotations import local_type
from kernelctl.frontend.source.snapshot import parse_source

Real = f32


def annotated_types(made):
    parsed = parse_source(made.source)
    nodes = (x for x in parsed.tree.body if isinstance(x, ast.AnnAssign))
    return [str(local_type(x.annotation, parsed.names)) for x in nodes]


def test_names_attributes_and_strings_are_resolved():
    local = np.int16

    @kernel
    def k():
        a: Real = 0
        b: "Real" = 0  # noqa: UP037
        c: np.uint8 = 0
        d: "kernelctl.f64" = 0  # noqa: UP037
        e: local = 0
        f: int = 0
        return a + b + c + d + e + f

    assert annotated_types(k) == ["f32", "f32", "u8", "f64", "i16", "int"]


def test_an_annotation_that_names_no_scalar_type_is_ignored():
    @kernel
    def k():
        a: missing = 1  # noqa: F821
        b: "a count (" = 2  # noqa: F722
        c: list[int] = 3
        return a + b + c

    assert annotated_types(k) == ["None"] * 3
    assert k() == 6
