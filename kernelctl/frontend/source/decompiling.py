"""Recovers the text of a lambda that has no source, as at the prompt, from its bytecode.

    LOAD_FAST v, UNARY_NEGATIVE, LOAD_FAST v, BINARY_OP @    lambda v: -v @ v

The text is only a guess. The caller uses it if it compiles to the very same code.
"""

import ast
import dis
from inspect import CO_VARARGS
from types import CodeType, FunctionType, ModuleType
from typing import Any

_IGNORED = {"RESUME", "COPY_FREE_VARS", "PRECALL", "PUSH_NULL", "TO_BOOL"}
_IGNORED |= {"NOP", "NOT_TAKEN", "EXTENDED_ARG"}
_UNARY = {"UNARY_NEGATIVE": "-", "UNARY_POSITIVE": "+", "UNARY_INVERT": "~", "UNARY_NOT": "not "}
_TESTS = {"IS_OP": ("is", "is not"), "CONTAINS_OP": ("in", "not in")}
_JUMPS = {"FALSE": "{}", "TRUE": "not {}", "NONE": "{} is not None", "NOT_NONE": "{} is None"}
_MOST_INSTRUCTIONS = 2000  # over all paths


def lambda_lines(function: FunctionType) -> list[str]:
    """A module that holds the lambda, or no lines if it uses more than operators and calls."""
    code = function.__code__
    try:
        body = _Reader(code).expression(0, [])
        text = ast.unparse(ast.parse(f"lambda {_parameters(code)}: {body}"))
    except (LookupError, SyntaxError, ValueError, RecursionError):
        return []
    # A call of a module's function compiles differently where the module is seen to be imported.
    modules = [x for x in code.co_names if isinstance(function.__globals__.get(x), ModuleType)]
    return ["; ".join([text, *(f"import {name}" for name in modules)])]


def _parameters(code: CodeType) -> str:
    names, keywords = list(code.co_varnames[: code.co_argcount]), code.co_kwonlyargcount
    if code.co_posonlyargcount:
        names.insert(code.co_posonlyargcount, "/")
    rest = code.co_varnames[code.co_argcount :]
    if code.co_flags & CO_VARARGS or keywords:
        names.append(f"*{rest[keywords] if code.co_flags & CO_VARARGS else ''}")
    return ", ".join([*names, *rest[:keywords]])


def _text(item: Any) -> str:
    """The stack holds text, or for a tuple a list, since a subscript's has no parentheses."""
    return f"({_index(item)})" if isinstance(item, list) else item


def _index(item: Any) -> str:
    return "".join(f"{_text(x)}, " for x in item) if isinstance(item, list) else item


def _constant(value: Any) -> Any:
    if isinstance(value, slice):
        return _slice([_constant(x) for x in (value.start, value.stop, value.step)])
    return [*map(_constant, value)] if isinstance(value, tuple) else f"({value!r})"


def _slice(parts: list[Any]) -> str:
    return ":".join("" if part == "(None)" else _text(part) for part in parts)


class _Reader:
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
                return _text(_constant(step.argval) if name == "RETURN_CONST" else stack[-1])
            if name == "JUMP_FORWARD":
                return self.expression(self._places[step.argval], stack)
            if name.startswith("POP_JUMP") and self._budget > 0:
                test = _JUMPS[name.partition("_IF_")[2]].format(_text(stack.pop()))
                arms = (
                    self.expression(x, [*stack]) for x in (place + 1, self._places[step.argval])
                )
                return "({1} if {0} else {2})".format(test, *arms)
            if name not in _IGNORED:
                self._run(step, stack)
        raise ValueError

    def _run(self, step: dis.Instruction, stack: list[Any]) -> None:
        def pop(count: int) -> list[Any]:
            return [stack.pop() for _ in range(count)][::-1]

        name, value, count = step.opname, step.argval, step.arg or 0
        if name.startswith(("LOAD_FAST", "LOAD_GLOBAL", "LOAD_DEREF")):
            stack += value if isinstance(value, tuple) else [value]
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"):
            stack.append(_constant(value))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            stack.append(f"{_text(stack.pop())}.{value}")
        elif name in _UNARY:
            stack.append(f"({_UNARY[name]}{_text(stack.pop())})")
        elif name == "BINARY_SUBSCR" or (name, step.argrepr) == ("BINARY_OP", "[]"):
            owner, index = pop(2)
            stack.append(f"{_text(owner)}[{_index(index)}]")
        elif name == "BINARY_SLICE":
            owner, *bounds = pop(3)
            stack.append(f"{_text(owner)}[{_slice(bounds)}]")
        elif name in ("BINARY_OP", "COMPARE_OP", *_TESTS):
            sign = step.argrepr if name == "BINARY_OP" else value
            left, right = map(_text, pop(2))
            stack.append(f"({left} {_TESTS[name][count] if name in _TESTS else sign} {right})")
        elif name in ("BUILD_TUPLE", "BUILD_SLICE", "BUILD_LIST"):
            items = pop(count)
            made = {"BUILD_TUPLE": items, "BUILD_SLICE": _slice(items)}
            stack.append(made.get(name, f"[{_index(items)}]"))
        elif name == "KW_NAMES":
            self._keywords = list(self._code.co_consts[count])
        elif name in ("CALL", "CALL_KW"):
            names = [x[2:-2] for x in stack.pop()] if name == "CALL_KW" else self._keywords
            labels, self._keywords = [""] * (count - len(names)) + [f"{x}=" for x in names], []
            callee, *arguments = map(_text, pop(count + 1))
            stack.append(f"{callee}({', '.join(map(str.__add__, labels, arguments))})")
        else:
            raise ValueError
