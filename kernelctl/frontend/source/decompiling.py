"""Recovers the text of a lambda that has no source, as at the prompt, from its bytecode.

    LOAD_FAST v, UNARY_NEGATIVE, LOAD_FAST v, BINARY_OP @    lambda v: -v @ v

The text is only a guess. The caller uses it if it compiles to the very same code.
"""

import ast
import dis
from inspect import CO_VARARGS
from math import isfinite
from types import CodeType, FunctionType, ModuleType
from typing import Any

IGNORED = {"RESUME", "COPY_FREE_VARS", "PRECALL", "PUSH_NULL", "TO_BOOL"}
IGNORED |= {"NOP", "NOT_TAKEN", "EXTENDED_ARG"}
_UNARY = {"UNARY_NEGATIVE": "-", "UNARY_POSITIVE": "+", "UNARY_INVERT": "~", "UNARY_NOT": "not "}
_TESTS = {"IS_OP": ("is", "is not"), "CONTAINS_OP": ("in", "not in")}
JUMPS = {"FALSE": "{}", "TRUE": "not {}", "NONE": "{} is not None", "NOT_NONE": "{} is None"}
_MOST_INSTRUCTIONS = 2000  # over all paths


def lambda_lines(function: FunctionType) -> list[str]:
    """A module that holds the lambda, or no lines if it uses more than operators and calls."""
    code = function.__code__
    try:
        body = Reader(code).expression(0, [])
        text = ast.unparse(ast.parse(f"lambda {parameters_of(code)}: {body}"))
    except (LookupError, SyntaxError, ValueError, RecursionError):
        return []
    # A call of a module's function compiles differently where the module is seen to be imported.
    modules = [x for x in code.co_names if isinstance(function.__globals__.get(x), ModuleType)]
    return ["; ".join([text, *(f"import {name}" for name in modules)])]


def parameters_of(code: CodeType) -> str:
    names, keywords = list(code.co_varnames[: code.co_argcount]), code.co_kwonlyargcount
    if code.co_posonlyargcount:
        names.insert(code.co_posonlyargcount, "/")
    rest = code.co_varnames[code.co_argcount :]
    if code.co_flags & CO_VARARGS or keywords:
        names.append(f"*{rest[keywords] if code.co_flags & CO_VARARGS else ''}")
    return ", ".join([*names, *rest[:keywords]])


def text_of(item: Any) -> str:
    """The stack holds text, or for a tuple a list, since a subscript's has no parentheses."""
    return f"({index_text(item)})" if isinstance(item, list) else item


def index_text(item: Any) -> str:
    return "".join(f"{text_of(x)}, " for x in item) if isinstance(item, list) else item


def constant(value: Any) -> Any:
    if isinstance(value, float) and not isfinite(value):
        return "(1e999 * 0)" if value != value else f"({'-' * (value < 0)}1e999)"
    if isinstance(value, frozenset) and value:
        return f"{{{index_text([*map(constant, value)])}}}"
    if isinstance(value, slice):
        return _slice([constant(x) for x in (value.start, value.stop, value.step)])
    return [*map(constant, value)] if isinstance(value, tuple) else f"({value!r})"


def _slice(parts: list[Any]) -> str:
    return ":".join("" if part == "(None)" else text_of(part) for part in parts)


class Reader:
    def __init__(self, code: CodeType) -> None:
        self._code, self._instructions = code, list(dis.get_instructions(code))
        self._places = {x.offset: place for place, x in enumerate(self._instructions)}
        self._budget = _MOST_INSTRUCTIONS
        self._keywords: list[str] = []  # of the next call

    def expression(self, start: int, stack: list[Any]) -> str:
        """What is returned from that instruction on."""
        for place, step in enumerate(self._instructions[start:], start):
            self._budget -= 1
            name = step.opname
            if name.startswith("RETURN_") and self._budget > 0:
                return text_of(constant(step.argval) if name == "RETURN_CONST" else stack[-1])
            if name == "JUMP_FORWARD":
                return self.expression(self._places[step.argval], stack)
            if name.startswith("POP_JUMP") and self._budget > 0:
                test = JUMPS[name.partition("_IF_")[2]].format(text_of(stack.pop()))
                arms = (
                    self.expression(x, [*stack]) for x in (place + 1, self._places[step.argval])
                )
                return "({1} if {0} else {2})".format(test, *arms)
            if name not in IGNORED:
                self.run(step, stack)
        raise ValueError

    def run(self, step: dis.Instruction, stack: list[Any]) -> None:
        def pop(count: int) -> list[Any]:
            return [stack.pop() for _ in range(count)][::-1]

        name, value, count = step.opname, step.argval, step.arg or 0
        if name.startswith(("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF")):
            stack += value if isinstance(value, tuple) else [value]
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"):
            stack.append(constant(value))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            stack.append(f"{text_of(stack.pop())}.{value}")
        elif name in _UNARY:
            stack.append(f"({_UNARY[name]}{text_of(stack.pop())})")
        elif name == "BINARY_SUBSCR" or (name, step.argrepr) == ("BINARY_OP", "[]"):
            owner, index = pop(2)
            stack.append(f"{text_of(owner)}[{index_text(index)}]")
        elif name == "BINARY_SLICE":
            owner, *bounds = pop(3)
            stack.append(f"{text_of(owner)}[{_slice(bounds)}]")
        elif name in ("BINARY_OP", "COMPARE_OP", *_TESTS):
            sign = step.argrepr if name == "BINARY_OP" else value
            left, right = map(text_of, pop(2))
            stack.append(f"({left} {_TESTS[name][count] if name in _TESTS else sign} {right})")
        elif name in ("BUILD_TUPLE", "BUILD_SLICE", "BUILD_LIST"):
            items = pop(count)
            made = {"BUILD_TUPLE": items, "BUILD_SLICE": _slice(items)}
            stack.append(made.get(name, f"[{index_text(items)}]"))
        elif name == "KW_NAMES":
            self._keywords = list(self._code.co_consts[count])
        elif name in ("CALL", "CALL_KW"):
            names = [x[2:-2] for x in stack.pop()] if name == "CALL_KW" else self._keywords
            labels, self._keywords = [""] * (count - len(names)) + [f"{x}=" for x in names], []
            callee, *arguments = map(text_of, pop(count + 1))
            stack.append(f"{callee}({', '.join(map(str.__add__, labels, arguments))})")
        else:
            raise ValueError
