"""Kernels whose helpers are called from several places, call themselves, or call each other.

A helper is `f(row, view, p, depth, zero)`: it reads the i32 array `row`, writes `view`, and has
one number. It recurses while `depth` lasts, and returns a number, then perhaps another or an array.
"""

from typing import NamedTuple

from tests.fuzz import statements
from tests.fuzz.expressions import condition, element, expression
from tests.fuzz.program import ON_CPU, Array, Axis, Loop, Place, Scope, Variable, indent

# None leaves an array empty that was not.
SLICES = (*["", "", "[len({0}) // 2:]", "[:len({0}) // 2 + 1]"] * 4, "[::-1]", "[::2]")


class Helper(NamedTuple):
    name: str
    number: str  # the type of `p`
    result: str
    extra: str  # what else it returns: "", "number" or "array"


def part_of(program, name):
    return name + program.pick(SLICES).format(name)


def call(program, scope, helper, row, view, depth, type):
    """Lines that call a helper and name its results. `type` is that of `view`'s elements."""
    number = expression(program, scope, helper.number, 1)
    text = f"{helper.name}({part_of(program, row)}, {view}, {number}, {depth}, zero)"
    first, second = program.name("v"), program.name("t")
    scope.variables.append(Variable(first, helper.result))
    if not helper.extra:
        return [f"{first} = {text}"]
    if helper.extra == "number":
        scope.variables.append(Variable(second, type))
    else:
        scope.places.append(Place(Array(second, type, (Axis(f"len({second})"),)), writable=True))
    return [f"{first}, {second} = {text}"]


def define(program, helper, callees, type):
    row, view = (Array(x, y, (Axis(f"len({x})"),)) for x, y in (("row", "i32"), ("view", type)))
    variables = [Variable(name, "int", False) for name in ("zero", "w", "depth")]
    scope = Scope(
        [*variables, Variable("p", helper.number)],
        [Place(row), Place(view, writable=True)],
        dimensions=("len(row)", "len(view)"),
        in_helper=True,
    )

    def leave(scope):
        results = [expression(program, scope, helper.result, 1)]
        if helper.extra == "number":
            results.append(expression(program, scope, type, 1))
        elif helper.extra:
            own = [x.array.name for x in scope.places if x.writable and x.array.element == type]
            made = [
                f"np.full(2, {expression(program, scope, type, 0)}, dtype={type})",
                "view + view",
            ]
            results.append(program.pick([*(part_of(program, name) for name in own), *made]))
        return f"return {', '.join(results)}"

    program.room = program.pick([0, 1, 1, 2])
    body = ["w = zero + 3"]
    if not callees or program.chance(0.3):
        body += statements.loop(program, scope, 1)
    if callees:
        test = program.pick(["depth <= 0", f"depth <= 0 or ({condition(program, scope, 0)})"])
        body += [f"if {test}:", f"    {leave(scope)}"]
    for callee in callees:
        inner = scope.inner() if (is_repeated := program.chance(0.2)) else scope
        lines = call(program, inner, callee, "row", part_of(program, "view"), "depth - 1", type)
        lines += statements.store(program, inner) * program.chance(0.6)
        body += (
            [f"for {program.name('r')} in range(zero + 2):", *indent(lines)]
            if is_repeated
            else lines
        )
    if program.chance(0.4):
        body += statements.block(program, scope, 0, 1)
    return [f"def {helper.name}(row, view, p, depth, zero):", *indent([*body, leave(scope)]), ""]


def call_site(program, scope, helper, type, may_alias):
    """One call: alone, in a loop, or in a prange whose iterations may or may not keep apart."""
    depth, kind = program.pick(["zero + 1", "zero + 2", "w & 1"]), program.pick("aaalpp")
    dimension, other = program.random.sample(scope.dimensions, 2)
    inner, head = scope, []
    out = program.array("out", type, [Axis(other), Axis(dimension)][kind == "a" :])
    view = part_of(program, out.name)
    if kind != "a":
        i = program.name("j")
        inner = scope.inner(loops=(Loop(i, other, kind == "p"),))
        inner.variables = [variable._replace(assignable=False) for variable in scope.variables]
        inner.places = [place._replace(writable=False) for place in scope.places]
        head = [f"for {i} in {'prange' if kind == 'p' else 'range'}({other}):"]
        view = part_of(program, f"{out.name}[{program.pick([i, i, f'{other} - 1 - {i}'])}]")
    row = view if may_alias and program.chance(0.4) else f"along_{dimension}"
    program.charge(inner.inner(loops=(*inner.loops, Loop("", dimension))), 60)
    known = len(inner.variables), len(inner.places)
    lines = call(program, inner, helper, row, view, depth, type)
    for name, result, _ in inner.variables[known[0] :]:
        lines += statements.observe(program, inner, name, "i64" if result == "int" else result)
    for place in inner.places[known[1] :]:
        if place.writable:
            lines += [f"{element(program, inner, place)} += {type}(1)"]
            lines += statements.observe(program, inner, f"{place.array.name}[-1]", type)
    del inner.places[known[1] :]
    return [*head, *indent(lines)] if head else lines


def with_functions(program, scalars):
    """The helpers' lines and the kernel's."""
    type = program.pick([program.type(), "i32"])
    helpers = [
        Helper(
            program.name("function"),
            program.pick([program.type(), "int"]),
            program.pick([program.type(), program.type(), "int"]),
            program.pick(["", "", "number", "array"]),
        )
        for _ in range(program.pick([1, 1, 2]))
    ]
    recurses = ON_CPU and program.chance(0.7)
    work, lines = program.work.copy(), []
    for position, helper in enumerate(helpers):
        known = helpers if recurses else helpers[position + 1 :]
        callees = [program.pick(known) for _ in range(program.pick([1, 1, 2]) * bool(known))]
        lines += define(program, helper, callees, type)
    program.work = work  # each call site counts the helpers' work instead
    scope = Scope([x._replace(assignable=False) for x in scalars], [], returns=())
    sites = [helpers[0]] * program.pick([1, 1, 2] if recurses else [2, 3, 4])
    # Both parameters may be one array, unless that makes a race.
    may_alias = type == "i32" and not any("prange" in line for line in lines)
    return lines, [line for x in sites for line in call_site(program, scope, x, type, may_alias)]
