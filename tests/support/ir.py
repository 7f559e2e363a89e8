"""Tests of a pass or an analysis on a few lines of IR. docs/ir.md describes the text."""

import re
from dataclasses import replace
from itertools import repeat

from kernelctl.ir.build import stem
from kernelctl.ir.calls import link
from kernelctl.ir.loops import identify_loops
from kernelctl.ir.parser import parse_definition
from kernelctl.ir.printer import format_body
from kernelctl.ir.verifier import verify
from kernelctl.ir.walk import defines, walk
from kernelctl.targets.cpu.machine import find_cpu
from kernelctl.transforms.context import Context

AVX2 = find_cpu("x86-64-v3").machine


def parsed(text):
    """Verified, and with the effects of each call filled in."""
    definition = link(parse_definition(text))
    for part in (definition, *map(definition.of_function, definition.functions)):
        verify(part)
    return definition


def defining(definition, name):
    """The one statement that defines `name`, such as the loop over "i"."""
    body = definition.body
    (found,) = (x for x in walk(body) for v in defines(x) if name in (v.name, stem(v.name)))
    return found


def run_pass(run, text, machine=AVX2):
    """The verified kernel after `run(body, context)`."""
    definition = parsed(text)
    context = Context(definition, machine)
    result = replace(definition, body=run(context.identify_loops(definition.body), context))
    verify(result)
    return result


def assert_becomes(run, before, after, machine=AVX2):
    """`after` is a body, under the heading of `before`. Names and origins may differ."""
    heading = next(line for line in before.split("\n") if line.strip())
    actual, expected = run_pass(run, before, machine), parse_definition(f"{heading}\n{after}")
    expected = link(replace(expected, functions=actual.functions))
    assert _anonymous(actual) == _anonymous(expected), f"the pass gave\n{_text(actual)}"


def assert_unchanged(run, text, machine=AVX2):
    actual = run_pass(run, text, machine)
    assert _anonymous(actual) == _anonymous(parsed(text)), f"the pass gave\n{_text(actual)}"


def _text(definition):
    body = identify_loops(definition.body, repeat(0))
    return format_body(body, definition.info.arguments)


def _anonymous(definition):
    numbers = {}
    return re.sub(
        r"\b[^\W\d]\w*\.\d+",
        lambda name: f"%{numbers.setdefault(name[0], len(numbers))}",
        _text(definition),
    )
