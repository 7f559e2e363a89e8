"""Recovers the text of a function that has no source from its bytecode, which is all Numba needs.

    GET_ITER, FOR_ITER end, STORE_FAST v,         for v in x:
    LOAD_FAST v, POP_JUMP_IF_FALSE top, ...           if v: ...

The stack holds the text of expressions that are not evaluated yet. Whatever could reorder them
first spills them to temporaries. Control flow is structured by tail duplication where it must be,
so the text means what the code does, though it may not be what was written. An instruction or a
jump that is not understood gives no text at all.
"""

import dis
import re
from collections.abc import Iterable
from functools import cache
from inspect import CO_VARKEYWORDS
from itertools import count
from types import CodeType
from typing import Any, NamedTuple

from kernelctl.frontend.source import decompiling
from kernelctl.frontend.source.decompiling import Reader, index_text, text_of

_GOTOS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")
_MOST_INSTRUCTIONS = 100_000  # with those that are duplicated
_CALL = re.compile(r"[\w\])]\(")

Lines = list[Any]  # each a statement's text, or a _Block


class _Block(NamedTuple):
    head: str  # the test of an `if`, or all of a loop's first line
    body: Lines
    orelse: Lines | None = None  # None for a loop


class _Stable(str):
    """Text that may be evaluated late or twice: a constant, a name or a function."""


class _InPlace(NamedTuple):
    target: str
    sign: str
    operand: str


class _Loop(NamedTuple):
    head: int | None = None
    after: int | None = None


_ITERATOR = _Stable("")  # what lies under the stack of a `for` loop's body
_ASSERTION = _Stable("AssertionError")


def function_text(code: CodeType, name: str) -> str | None:
    if code.co_exceptiontable or code.co_flags & CO_VARKEYWORDS:
        return None
    try:
        body = _written(_Structurer(code).lines(0, [], None, _Loop()), 1)
        text = "\n".join([f"def {name}({decompiling.parameters_of(code)}):", *body, ""])
        compile(text, code.co_filename, "exec", dont_inherit=True)
    except (LookupError, SyntaxError, TypeError, ValueError, RecursionError):
        return None
    return text


def _written(lines: Lines, depth: int) -> Iterable[str]:
    margin = "    " * depth
    for line in lines or ["pass"]:
        if not isinstance(line, _Block):
            yield margin + line
            continue
        yield f"{margin}{'' if line.orelse is None else 'if '}{line.head}:"
        yield from _written(line.body, depth + 1)
        if line.orelse:
            yield f"{margin}else:"
            yield from _written(line.orelse, depth + 1)


def _choice(test: str, body: Lines, orelse: Lines) -> _Block:
    """An `if`, in which `and` and `or` take back the arm that was duplicated."""
    for own, arm, other in (test, body, orelse), (f"(not {test})", orelse, body):
        match arm:
            case [_Block(inner, first, list(second))] if other in (first, second):
                wanted = inner if other == second else f"(not {inner})"
                return _Block(f"({own} and {wanted})", first if other == second else second, other)
    return _Block(test, body, orelse)


class _Structurer(Reader):
    def __init__(self, code: CodeType) -> None:
        super().__init__(code)
        self._budget = _MOST_INSTRUCTIONS
        taken = {*code.co_varnames, *code.co_names, *code.co_freevars}
        self._temporaries = (_Stable(f"_t{k}") for k in count() if f"_t{k}" not in taken)
        self._back_edges: dict[int, set[int]] = {}  # the sources of those to each loop's head
        self._successors = cache(self._find_successors)
        self._find_loops()

    # The control flow graph, whose nodes are the places of instructions other than plain jumps.

    def _landing(self, place: int) -> int:
        for _ in self._instructions:
            step = self._instructions[place]
            if step.opname in _GOTOS:
                place = self._places[step.argval]
            elif step.opname == "END_FOR":
                place += 1 + (self._instructions[place + 1].opname == "POP_TOP")
            elif step.opname in ("POP_ITER", *decompiling.IGNORED):
                place += 1
            else:
                return place
        raise ValueError

    def _find_successors(self, place: int) -> list[int]:
        step = self._instructions[place]
        if step.opname.startswith(("RETURN_", "RAISE_")):
            return []
        jumps = [self._places[step.argval]] if step.opcode in dis.hasjrel else []
        return [*map(self._landing, (place + 1, *jumps))]

    def _find_loops(self) -> None:
        start = self._landing(0)
        path, seen = {start: iter(self._successors(start))}, {start}
        while path:
            place = next(reversed(path))
            if (target := next(path[place], None)) is None:
                del path[place]
            elif target in path:
                self._back_edges.setdefault(target, set()).add(place)
            elif target not in seen:
                seen.add(target)
                path[target] = iter(self._successors(target))

    def _reached(self, starts: Iterable[int], barriers: Iterable[int | None]) -> set[int]:
        """Barriers are reached, and not passed."""
        found, work, closed = set(starts), list(starts), set(barriers)
        while work:
            if (place := work.pop()) not in closed:
                work += (new := set(self._successors(place)) - found)
                found |= new
        return found

    def _join(self, starts: list[int], stop: int | None, loop: _Loop) -> int | None:
        """The first place at which paths from two starts meet, and which no path goes around."""
        barriers = {stop, *loop}
        reached = [self._reached([x], barriers) for x in starts]
        for place in sorted(set.intersection(*reached) - barriers):
            before = self._reached(starts, {place, *barriers}) - {place, *loop}
            if stop not in before and before.isdisjoint(self._reached([place], barriers)):
                return place
        return stop

    def _after_while(self, head: int, stop: int | None, outer: _Loop) -> int | None:
        barriers = {head, stop, *outer}
        later = self._reached(self._successors(head), barriers) - barriers
        ends = self._back_edges[head]
        inside = {head, *(x for x in later if ends & self._reached([x], barriers))}
        exits = {y for x in inside for y in self._successors(x)} - inside
        reached = [self._reached([x], barriers) for x in exits]
        votes = {x: sum(x in places for places in reached) for x in set[int]().union(*reached)}
        return min(votes, key=lambda x: (-votes[x], x in barriers, x), default=None)

    # Statements.

    def lines(
        self, place: int, stack: list[Any], stop: int | None, loop: _Loop, enters: bool = False
    ) -> Lines:
        """Those up to `stop`, where `stack` is left as it is then. `enters` a `while` loop."""
        lines: Lines = []
        following: int | None = place
        while following is not None:
            place, self._budget = self._landing(following), self._budget - 1
            step = self._instructions[place]
            if self._budget < 0:
                raise ValueError
            if place == stop and not enters:
                return lines
            if place in loop and not enters:
                lines.append("continue" if place == loop.head else "break")
                break
            if step.opname == "FOR_ITER":
                following = self._for(place, stack, lines)
            elif place in self._back_edges and not enters:
                if any(stack):
                    raise ValueError
                following = self._after_while(place, stop, loop)
                body = self.lines(place, [], place, _Loop(place, following), enters=True)
                lines.append(_Block("while True", body))
            elif step.opcode in dis.hasjrel:
                following = self._if(place, stack, lines, stop, loop)
            else:
                self._statement(place, stack, lines)
                following = next(iter(self._successors(place)), None)
            enters = False
        stack[:] = [None]  # nothing falls through
        return lines

    def _for(self, head: int, stack: list[Any], lines: Lines) -> int:
        (iterable,) = filter(None, stack)  # there is none if an inner loop jumps to an outer one
        stack.clear()
        (first, after), item = self._successors(head), next(self._temporaries)
        body = self.lines(first, [item], head, _Loop(head, after))
        if (
            body
            and isinstance(body[0], str)
            and (named := re.fullmatch(rf"(\w+) = {item}", body[0]))
        ):
            item, body = _Stable(named[1]), body[1:]
        lines.append(_Block(f"for {item} in {text_of(iterable)}", body))
        return after

    def _if(
        self, place: int, stack: list[Any], lines: Lines, stop: int | None, loop: _Loop
    ) -> int | None:
        name, starts = self._instructions[place].opname, self._successors(place)
        if keeps := name.endswith("_OR_POP"):
            self._spill(stack, lines)
        value = stack.pop()
        test = decompiling.JUMPS[name.removesuffix("_OR_POP").partition("_IF_")[2]]
        test, join = f"({test.format(text_of(value))})", self._join(starts, stop, loop)

        def arms() -> tuple[list[Lines], list[list[Any]]]:
            stacks = [[*stack], [*stack, *[value] * keeps]]
            return [
                self.lines(x, y, join, loop) for x, y in zip(starts, stacks, strict=True)
            ], stacks

        bodies, stacks = arms()
        if not any(bodies) and stacks[0] and stacks[0][:-1] == stacks[1][:-1] == stack:
            stack.append(f"({text_of(stacks[0][-1])} if {test} else {text_of(stacks[1][-1])})")
            return join
        written = len(lines)
        self._spill(stack, lines, _is_local)
        if len(lines) > written:
            bodies, stacks = arms()
        going = [pair for pair in zip(bodies, stacks, strict=True) if pair[1] != [None]]
        stack.clear()
        for values in zip(*([*filter(_is_value, left)] for _, left in going), strict=True):
            is_same = isinstance(values[0], _Stable) and values.count(values[0]) == len(values)
            stack.append(values[0] if is_same else next(self._temporaries))
            for (body, _), item in zip(going, () if is_same else values, strict=False):
                body.append(f"{stack[-1]} = {text_of(item)}")
        lines.append(_choice(test, *bodies))
        return join if going else None

    def _spill(self, stack: list[Any], lines: Lines, also: Any = None) -> None:
        """Evaluate now, in order, what is not stable, and the stable items that `also` picks."""
        for k, item in enumerate(stack):
            if isinstance(item, list):
                self._spill(copy := [*item], lines, also)
                stack[k] = copy
            elif not isinstance(item, _Stable) or (also and also(item)):
                stack[k] = next(self._temporaries)
                lines.append(f"{stack[k]} = {item}")

    def _store(self, target: str, value: Any, stack: list[Any], lines: Lines) -> None:
        self._spill(stack, lines, lambda item: item.partition(".")[0] == target)
        if isinstance(value, _InPlace):
            lines.append(" ".join(value))
            value = value.target
        if value != target:
            lines.append(f"{target} = {text_of(value)}")

    def _statement(self, place: int, stack: list[Any], lines: Lines) -> None:
        step = self._instructions[place]
        name, value, number = step.opname, step.argval, step.arg or 0
        if name.startswith("STORE_FAST"):
            names = value if isinstance(value, tuple) else [value]
            for action, local in zip(name.split("_")[::2], names, strict=True):
                if action == "STORE":
                    self._store(local, stack.pop(), stack, lines)
                else:
                    stack.append(_Local(local))
        elif name in ("STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR"):
            load = {"SUBSCR": "BINARY_SUBSCR", "SLICE": "BINARY_SLICE", "ATTR": "LOAD_ATTR"}
            self.run(step._replace(opname=load[name[6:]]), stack)
            self._store(stack.pop(), stack.pop(), stack, lines)
        elif name in ("RETURN_VALUE", "RETURN_CONST") or (name, number) == ("RAISE_VARARGS", 1):
            result = decompiling.constant(value) if name == "RETURN_CONST" else stack.pop()
            lines.append(f"{name.partition('_')[0].lower()} {text_of(result)}")
        elif name == "POP_TOP":
            if stack and not isinstance(dropped := stack.pop(), _Stable):
                self._spill(stack, lines)
                lines.append(text_of(dropped))
        elif name == "UNPACK_SEQUENCE":
            whole, parts = stack.pop(), [next(self._temporaries) for _ in range(number)]
            self._spill(stack, lines)
            lines.append(f"{index_text(parts)}= {text_of(whole)}")
            stack += reversed(parts)
        elif name in ("COPY", "SWAP"):
            self._shuffle(place, stack, lines)
        elif name != "GET_ITER":
            self._expression(step, stack)

    def _shuffle(self, place: int, stack: list[Any], lines: Lines) -> None:
        """Those of `a[i] += x` need no temporaries, which would hide that it is one update."""
        before, step, after = self._instructions[place - 1 : place + 2]
        depth = step.argval
        stack[:0] = [_ITERATOR] * (depth - len(stack))
        if step.opname == "SWAP":
            if not any(isinstance(x, _InPlace) for x in stack):
                self._spill(stack, lines)
            stack[-1], stack[-depth] = stack[-depth], stack[-1]
            return
        is_update = depth > 1 and "COPY" in (before.opname, after.opname)
        if not is_update or any(_CALL.search(text_of(x)) for x in stack):
            self._spill(stack, lines)
        stack.append(stack[-depth])

    def _expression(self, step: dis.Instruction, stack: list[Any]) -> None:
        name, top = step.opname, stack[-1] if stack else None
        if name == "LOAD_ASSERTION_ERROR" or step.argval is AssertionError:
            stack.append(_ASSERTION)
        elif name == "CALL" and len(stack) > 1 and stack[-2] is _ASSERTION:
            stack[-2:] = [f"{_ASSERTION}({text_of(top)})"]
        elif name == "BINARY_OP" and step.argrepr.endswith("="):
            stack[-2:] = [_InPlace(text_of(stack[-2]), step.argrepr, text_of(top))]
        elif name == "LIST_EXTEND" and stack[-2] == "[]" and isinstance(top, list):
            stack[-2:] = [f"[{index_text(top)}]"]
        elif (name, step.arg) == ("BUILD_MAP", 0):
            stack.append("{}")
        else:
            size = len(stack)
            self.run(step, stack)
            if name.startswith("LOAD_FAST"):
                stack[size:] = map(_Local, stack[size:])
            elif name.startswith("LOAD_") and len(stack) > size:
                stack[-1] = _as_stable(stack[-1])
            elif name.startswith("LOAD_") and isinstance(top, _Stable):
                is_method = name == "LOAD_METHOD" or "NULL" in step.argrepr
                stack[-1] = _Stable(stack[-1]) if is_method or not _is_local(top) else stack[-1]


class _Local(_Stable):
    """A variable, which is stable until something assigns it."""


def _is_local(item: Any) -> bool:
    return isinstance(item, _Local)


def _is_value(item: Any) -> bool:
    return item is not _ITERATOR


def _as_stable(item: Any) -> Any:
    return [*map(_as_stable, item)] if isinstance(item, list) else _Stable(item)
