"""Random statements. Loops are free of races by construction: see `divide_places`."""

from tests.fuzz.expressions import (
    condition,
    element,
    expression,
    is_float,
    leaf,
    literal,
    pairs_giving,
)
from tests.fuzz.program import (
    EXACT_DIVISION,
    FLOATS,
    INTEGERS,
    STRONG,
    Accumulator,
    Array,
    Axis,
    Loop,
    Place,
    Variable,
    indent,
)

EXTREMES = ("min", "max", "np.minimum", "np.maximum")


def block(program, scope, depth, length=None):
    count = length or min(program.weighted({1: 4, 2: 4, 3: 2, 4: 1}), max(program.room, 1))
    return [line for _ in range(count) for line in statement(program, scope, depth)]


def statement(program, scope, depth):
    assignable = any(variable.assignable for variable in scope.variables)
    forms = {
        define: 3,
        assign: 4 * assignable,
        store: 5 * any(place.writable for place in scope.places),
        accumulate: 3 * bool(scope.accumulators),
        leave: 1.5 * bool(scope.exits) or 0.7 * (scope.returns is not None),
        never_runs: 0.5,
        merged: 0.7,
        check: 0.4 * program.risky,
        local_array: 0.4,
        approximate: 0.1 * (EXACT_DIVISION and not scope.in_helper),
    }
    program.room -= 1
    if depth > 0 and program.room >= 0:
        forms |= {branch: 3, bounded_while: 0.8, loop: 2 * (len(scope.loops) < 3), each: 0.2}
    program.charge(scope)
    return program.weighted(forms)(program, scope, depth)


def value_of(program, scope, type):
    return expression(program, scope, type, program.random.randint(0, program.depth))


def define(program, scope, _depth):
    type = program.weighted({program.type(): 10, "int": 1.5, "float": 0.5, "bool": 0.5})
    name = program.name("v")
    line = f"{name} = {value_of(program, scope, type)}"
    scope.variables.append(Variable(name, type))
    return [line]


def assign(program, scope, _depth):
    candidates = [variable for variable in scope.variables if variable.assignable]
    name, type, _ = program.pick(candidates[-5:])
    value = value_of(program, scope, type)
    twins = [other.name for other in candidates if other.type == type and other.name != name]
    if twins and program.chance(0.15):
        return [f"{name}, {twins[-1]} = {value}, {name}"]
    operators = ["", "+", "-", "*"] if type != "bool" else [""]
    return [f"{name} {program.pick(operators)}= {value}"]


def merged(program, scope, _depth):
    """A variable that has a different type on each path."""
    type, name = program.type(), program.name("v")
    first, second = program.pick(pairs_giving(type))
    start = value_of(program, scope, first)
    if program.chance(0.5):
        start, second = literal(program, type), type
    value = value_of(program, scope, second)
    if program.chance(0.5):
        lines = [f"if {condition(program, scope, 1)}:", f"    {name} = {value}"]
    else:
        lines = [f"for {program.name('r')} in range(zero + 2):", f"    {name} = {name} + {value}"]
    scope.variables.append(Variable(name, type))
    return [f"{name} = {start}", *lines]


def store(program, scope, _depth=0):
    place = program.pick([place for place in scope.places if place.writable][-3:])
    type = place.array.element
    target = element(program, scope, place)
    if type != "bool" and program.chance(0.45):
        return [f"{target} {program.pick('++-*')}= {value_of(program, scope, type)}"]
    return [
        f"{target} = {value_of(program, scope, program.type() if program.chance(0.1) else type)}"
    ]


def accumulate(program, scope, _depth=0, accumulator=None):
    target, type, operator = accumulator or program.pick(scope.accumulators)
    scatter = isinstance(target, Array)
    if scatter:
        target = element(program, scope, Place(target))
    if is_float(type) and (scatter or operator in "+-"):  # exact in any order
        value = f"{type}({value_of(program, scope, program.type(INTEGERS))} & 7)"
    else:
        value = value_of(program, scope, type)
    if operator in EXTREMES:
        swapped = not scatter and program.chance(0.3)
        pair = f"{value}, {target}" if swapped else f"{target}, {value}"
        return [f"{target} = {operator}({pair})"]
    if operator == "*":
        value = f"({value} | 1)"  # or the product is soon zero
    if operator in ("and", "or"):
        # Named first, since whether it is evaluated would depend on the order of iterations.
        name = program.name("v")
        return [f"{name} = {value}", f"{target} = {target} {operator} {name}"]
    if not scatter and program.chance(0.3):
        return [f"{target} = {target} {operator} {value}"]
    return [f"{target} {operator}= {value}"]


def return_line(program, scope):
    return f"return {', '.join(value_of(program, scope, type) for type in scope.returns)}".rstrip()


def leave(program, scope, _depth):
    exits = [
        *scope.exits * 2,
        *([return_line(program, scope)] if scope.returns is not None else []),
    ]
    before = block(program, scope.inner(), 0, 1) if program.chance(0.3) else []
    return [f"if {condition(program, scope, 1)}:", *indent([*before, program.pick(exits)])]


def never_runs(program, scope, _depth):
    """Uniform work that would fault or write, under a varying condition that is never true."""
    name, row = program.name("v"), "row" if scope.in_helper else "along_n"
    guard = f"({leaf(program, scope, program.type(INTEGERS))} & 7) > zero + 7"
    body = [f"{name} = {program.pick(['w // zero', 'w % zero', f'int({row}[len({row}) + zero])'])}"]
    if any(place.writable for place in scope.places):
        body += store(program, scope.inner())
    start = f"{name} = {leaf(program, scope, 'int')}"
    scope.variables.append(Variable(name, "int"))
    return [start, f"if {guard}:", *indent(body)]


def check(program, scope, _depth):
    rare = f"{leaf(program, scope, 'int')} == {program.pick([5, 8, 31, 64])}"
    if program.chance(0.5):
        return [f"assert not ({rare} and ({condition(program, scope, 0)}))"]
    return [f"if {rare}:", '    raise ValueError("rare")']


def local_array(program, scope, _depth):
    roomy = not scope.in_helper and len(scope.loops) < 2
    dimension = program.pick([*"2349", *(scope.dimensions if roomy else ())])
    array = Array(program.name("t"), program.type(), (Axis(dimension),))
    fill = value_of(program, scope, array.element)
    made = program.pick([f"zeros({dimension}", f"ones({dimension}", f"full({dimension}, {fill}"])
    scope.places.append(Place(array, writable=True))
    return [f"{array.name} = np.{made}, dtype={array.element})", *store(program, scope)]


def own_output(program, scope, type, stem="out"):
    """A new argument, with one element or more for each iteration of the enclosing loops."""
    loops = [x for x in scope.loops if x.parallel or x.dimension in scope.dimensions]
    if program.chance(0.2):
        program.random.shuffle(loops)
    shapes = {(1, 0): 16, (1, 2): 1, (2, 0): 1, (3, 0): 1}
    axes = [Axis(loop.dimension, *program.weighted(shapes)) for loop in loops] or [Axis("3")]
    fixed = [(n, distinct(program, x, axes[n], type)) for n, x in enumerate(loops) if x.parallel]
    return Place(program.array(stem, type, axes), tuple(fixed), writable=True)


def approximate(program, scope, _depth):
    """A maths function, whose result nothing else may read."""
    type = program.type(FLOATS)
    place = own_output(program, scope, type, "near_out")
    function = program.pick(["exp", "log", "sin", "cos", "tanh", "erf"])
    return [f"{element(program, scope, place)} = math.{function}({value_of(program, scope, type)})"]


def branch(program, scope, depth):
    lines = []
    for keyword in program.pick([["if"], ["if"], ["if", "else"], ["if", "elif", "else"]]):
        test = "" if keyword == "else" else f" {condition(program, scope, program.depth - 1)}"
        lines += [f"{keyword}{test}:", *indent(block(program, scope.inner(), depth - 1))]
    return lines


def bounded_while(program, scope, depth):
    name = program.name("c")
    bound = program.pick(["3", f"({leaf(program, scope, program.type(INTEGERS))} & 7)"])
    scope.variables.append(Variable(name, program.pick(["int", "i32"]), assignable=False))
    start = f"{name} = zero" if scope.variables[-1].type == "int" else f"{name} = i32(0)"
    inner = scope.inner(exits=("break", "continue"))
    test = f"{name} < int({bound})"
    if program.chance(0.5):
        test += f" and ({condition(program, inner, 1)})"
    program.charge(scope, 8)
    head = [f"while {test}:"]
    if program.chance(0.25):
        head = ["while True:", f"    if not ({test}):", "        break"]
    return [start, *head, *indent([f"{name} += 1", *block(program, inner, depth - 1)])]


def each(program, scope, depth):
    """A loop over an array's elements."""
    dimension = "len(row)" if scope.in_helper else program.pick(scope.dimensions)
    row = "row" if scope.in_helper else f"along_{dimension}"
    counter, value = program.name("j"), program.name("e")
    inner = scope.inner(loops=(*scope.loops, Loop(counter, dimension)), exits=("break", "continue"))
    inner.variables.append(Variable(value, "i32", assignable=False))
    return [f"for {counter}, {value} in enumerate({row}):", *indent(block(program, inner, 0))]


def distinct(program, loop, axis, type):
    """An index that differs in every iteration of `loop`.

    For floats it must do so provably, since their updates may otherwise be summed in any order.
    """
    i = loop.variable
    if axis.scale > 1 or axis.extra:
        return f"{axis.scale} * {i} + {program.random.randrange(axis.scale + axis.extra)}"
    obscure = {} if is_float(type) else {f"{i} - 1": 0.7, f"i32({i})": 1.3}
    return program.weighted({i: 12, f"{axis} - 1 - {i}": 1, **obscure})


def divide_places(program, places, loop):
    """Each iteration of a prange gets its own slice of a written array, or may only read it."""
    for place in places:
        free = [
            (number, axis)
            for number, axis in enumerate(place.array.axes)
            if axis.dimension == loop.dimension and number not in dict(place.fixed)
        ]
        if place.writable and free and program.chance(0.8):
            number, axis = free[0]
            index = distinct(program, loop, axis, place.array.element)
            yield place._replace(fixed=(*place.fixed, (number, index)))
        else:
            yield place._replace(writable=False)


def new_accumulator(program, scope):
    """A reduction or scatter target, with the lines that go before and after its loop."""
    type = program.type()
    if program.chance(0.3) and not scope.in_helper:
        axis = Axis(program.pick(["1", "5", "256", *scope.dimensions]))
        operator = program.pick(["+", "+", "-", "min", "max", *("" if is_float(type) else "|&")])
        return (
            Accumulator(program.array("small_bins", type, [axis]), type, operator),
            [],
            [],
        )
    name = program.name("s")
    if program.chance(0.1):
        start = [f"{name} = {program.pick([True, False])}"]
        return Accumulator(name, "bool", program.pick(["and", "or"])), start, []
    operator = program.pick(["+", "+", "+", "-", *EXTREMES, *("" if is_float(type) else "*&|^")])
    first = program.pick([0, 1, 5])
    start = f"{name} = {first}" if program.chance(0.5) else f"{name} = {type}({first})"
    # Either zero may be the least of 0.0 and -0.0.
    return Accumulator(name, type, operator), [start], [f"{name} += 0.0"] * is_float(type)


def loop_range(program, scope, dimension, parallel):
    forms = {dimension: 14, f"1, {dimension}": 1, f"1, {dimension} - 1": 1.5}
    forms |= {f"0, {dimension}, {program.pick([2, 3])}": 1, f"{dimension} - 1, -1, -1": 1}
    forms[f"{dimension} - 1, 0, -2"] = 0.3
    forms[f"zero, {dimension}, zero + 2"] = 0.5 * (not parallel)  # as for `distinct`
    forms[f"min(int({leaf(program, scope, program.type(INTEGERS))} & 7), {dimension})"] = 1.5
    for outer in scope.loops:
        if outer.dimension == dimension:
            forms[outer.variable] = forms[f"{outer.variable} + 1, {dimension}"] = 4
    return program.weighted(forms)


def loop(program, scope, depth, parallel=None):
    used = [outer.dimension for outer in scope.loops]
    weights = {x: 1 if x in used else 6 for x in scope.dimensions}
    weights |= {"3": 2 * bool(used) + 0.6, "13": 0.4, "40": 0.3}
    dimension = program.weighted(weights)
    if parallel is None:
        parallel = program.chance(0.15 if scope.in_helper else 0.45)
    this = Loop(program.name("j"), dimension, parallel)
    bounds = loop_range(program, scope, dimension, parallel)
    inner = scope.inner(loops=(*scope.loops, this), exits=("break", "continue"))
    made = [new_accumulator(program, scope) for _ in range(program.pick([0, 0, 0, 1, 1, 2]))]
    inner.accumulators += tuple(accumulator for accumulator, _, _ in made)
    if parallel:
        inner.variables = [variable._replace(assignable=False) for variable in scope.variables]
        inner.places = list(divide_places(program, scope.places, this))
        inner.exits, inner.returns = ("continue",), None
    if not scope.in_helper and (program.chance(0.4) or not any(x.writable for x in inner.places)):
        inner.places.append(own_output(program, inner, program.type((*STRONG, "bool"))))
    if depth > 1 and len(inner.loops) < 3 and program.chance(0.2):
        body = loop(program, inner, depth - 1, parallel)  # a perfect nest
    else:
        body = block(program, inner, depth - 1)
    for accumulator, _, _ in made:
        body += accumulate(program, inner, accumulator=accumulator)
    # Most of what the body computes should show in the results.
    own = [x for x in inner.variables[len(scope.variables) :] if x.type in (*STRONG, "int")]
    for name, type, _ in own[-2:]:
        body += observe(program, inner, name, type if type in STRONG else "i64")
    written = "\n".join(body)
    if any(x.writable and x.array.name not in written for x in inner.places):
        body += store(program, inner)
    program.charge(inner, 2)
    lines = [line for _, before, _ in made for line in before]
    lines += [
        f"for {this.variable} in {'prange' if parallel else 'range'}({bounds}):",
        *indent(body),
    ]
    for (target, type, _), _, after in made:
        if isinstance(target, str):
            scope.variables.append(Variable(target, type))
            lines += after + observe(program, scope, target, type)
    return lines


def observe(program, scope, name, type):
    """Stores a variable, so that a wrong value shows."""
    if scope.in_helper:
        return []
    return [f"{element(program, scope, own_output(program, scope, type))} = {name}"]
