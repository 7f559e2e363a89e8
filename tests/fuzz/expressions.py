"""Random expressions of a wanted type, whose bits the language defines exactly.

A literal is only ever the direct operand of something that it fits, and every other weak value
depends on an argument, so no folded constant can be refused.
"""

from functools import cache

import numpy as np

from tests.fuzz.program import (
    EXACT_DIVISION,
    FLOATS,
    INTEGERS,
    SIGNED,
    STRONG,
    UNSIGNED,
    Axis,
    Place,
)

NUMBERS = (*STRONG, "int", "float")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


@cache
def dtype_of(name):
    return np.dtype(bool if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")


def promoted(first, second):
    """NumPy's result type, or None where the language refuses the pair."""
    pair = {first, second}
    if "u64" in pair and pair & set(SIGNED):
        return None
    if pair <= {"int", "float"}:
        return "float" if "float" in pair else "int"
    samples = ({"int": 0, "float": 0.0}[x] if x not in STRONG else dtype_of(x) for x in pair)
    result = np.result_type(*samples)
    return f"{result.kind}{result.itemsize * 8}"


@cache
def pairs_giving(type):
    return [(a, b) for a in NUMBERS for b in NUMBERS if promoted(a, b) == type]


def is_float(type):
    return type in FLOATS or type == "float"


def literal(program, type):
    if is_float(type):
        return program.pick(["0.5", "2.0", "-1.5", "3", "0.1", "1e-3", "0.0", "1.0", "7.25", "-1"])
    small = [0, 1, 1, 2, 3, 4, 7, 8, 10, 16, 100]
    if program.chance(0.85):
        return str(program.pick(small if type in UNSIGNED else [*small, -1, -2, -7]))
    info = np.iinfo(np.int64 if type == "int" else dtype_of(type))
    return str(program.pick([info.min + 1, min(info.max, 2**63 - 1), info.max // 3]))


def position(program, scope, axis):
    """An index for `axis` that is in range unless the kernel is risky or the axis empty."""
    extent = f"({axis})" if axis.scale > 1 or axis.extra else str(axis)
    own = [loop.variable for loop in scope.loops if loop.dimension == axis.dimension]
    by_dimension = {loop.dimension: loop.variable for loop in scope.loops}
    if axis.dimension == "area" and {"m", "n"} <= by_dimension.keys():
        i, j = by_dimension["m"], by_dimension["n"]
        return program.pick([f"{i} * n + {j}", f"{j} * m + {i}", f"i32({i}) * i32(n) + i32({j})"])
    if not own or program.chance(0.08):
        if program.chance(0.5):
            return program.pick(["0", "-1", f"{extent} - 1", f"{extent} // 2"])
        return f"int({expression(program, scope, program.type(INTEGERS), 0)}) % {extent}"
    i = program.pick(own)
    if program.risky and program.chance(0.08):
        misses = [f"{i} + 1", f"{i} - {extent} - 1", f"2 * {i}", f"{i} + zero + 1", f"i8({i})"]
        return program.pick([*misses, f"min({i} + 1, {extent})", f"{extent} - {i}", f"{i} - 2"])
    if axis.scale > 1 or axis.extra:
        step = program.random.randrange(axis.scale + axis.extra)
        return f"{axis.scale} * {i} + {step}" if axis.scale > 1 else f"{i} + {step}"
    if program.chance(0.65):
        return i
    step = program.pick([1, 1, 2, 3, 9])
    forms = [
        *(f"{extent} - 1 - {i}", f"-1 - {i}", f"{i} - 1", f"{i} - {extent}", f"-{i}"),
        *(f"min({i} + {step}, {extent} - 1)", f"max({i} - {step}, 0)", f"{i} // 2", f"{i} & -4"),
        *(f"({i} + {step}) % {extent}", f"({i} - {step}) % {extent}", f"u8({i})", f"{i} + zero"),
        *(f"i32({i})", f"i32({i}) - 1", f"u32({i})", f"i32({i}) + i32(zero)"),
        f"min(max({i} + {step} - 2, 0), {extent} - 1)",
    ]
    if axis.dimension in scope.dimensions and not scope.in_helper:
        forms += [f"along_{axis.dimension}[{i}]"] * 4
    return program.pick(forms)


def element(program, scope, place, given=()):
    fixed = dict([*place.fixed, *given])
    indices = [
        fixed.get(number) or position(program, scope, axis)
        for number, axis in enumerate(place.array.axes)
    ]
    return f"{place.array.name}[{('][' if program.chance(0.05) else ', ').join(indices)}]"


def new_input(program, scope, type):
    dimensions = list(dict.fromkeys(loop.dimension for loop in scope.loops))
    dimensions = [x for x in dimensions if x in scope.dimensions or x.isdecimal()]
    if {"m", "n"} <= set(dimensions) and program.chance(0.1):
        return program.array("x", type, [Axis("area")])
    chosen = [x for x in dimensions if program.chance(0.8)][-3:] or [program.pick(scope.dimensions)]
    if program.chance(0.2):
        program.random.shuffle(chosen)
    shapes = {(1, 0): 16, (1, 2): 2, (2, 0): 1, (3, 1): 1, (4, 0): 1}
    axes = [Axis(dimension, *program.weighted(shapes)) for dimension in chosen]
    if len(axes) < 3 and program.chance(0.1):
        axes.append(Axis(program.pick("234")))
    return program.array("x", type, axes)


def guarded_neighbour(program, scope, place, type):
    """A read one or more steps away, under the boundary condition that keeps it in range."""
    for number, axis in enumerate(place.array.axes):
        own = [loop.variable for loop in scope.loops if loop.dimension == axis.dimension]
        if own and number not in dict(place.fixed):
            i, step = own[-1], program.pick([1, 2, 17])
            index, test = program.pick(
                [
                    (f"{i} + {step}", f"{i} + {step} < {axis}"),
                    (f"{i} + {step}", f"{i} < {axis} - {step}"),
                    (f"{i} - {step}", f"{i} >= {step}"),
                    (f"2 * {i}", f"2 * {i} < {axis}"),
                    (f"{i} + 1", f"{i} != {axis} - 1"),
                ]
            )
            read = element(program, scope, place, [(number, index)])
            return f"({read} if {test} else {type}(0))"
    return None


def read(program, scope, type):
    places = [place for place in scope.places if place.array.element == type]
    wanted = 0.15 if any(not place.writable for place in places) else 0.7
    if not scope.in_helper and len(program.arrays) < 12 and (not places or program.chance(wanted)):
        places = [Place(new_input(program, scope, type))]
        scope.places += places
    if not places:
        return None
    place = program.pick(places)
    neighbour = program.chance(0.1) and guarded_neighbour(program, scope, place, type)
    return neighbour or element(program, scope, place)


def leaf(program, scope, type):
    names = [variable.name for variable in scope.variables if variable.type == type]
    if type == "int":
        counters = [loop.variable for loop in scope.loops]
        return program.pick([*names, *counters * 3, *scope.dimensions])
    if names and program.chance(0.5):
        return program.pick(names[-4:])
    if type != "float" and program.chance(0.9) and (text := read(program, scope, type)):
        return text
    return f"{type}({leaf(program, scope, 'int')})"


def operands(program, scope, type, depth):
    """Two expressions that promote to `type`."""
    style = program.weighted({"same": 6, "literal": 3, "mixed": 2})
    types = program.pick(pairs_giving(type)) if style == "mixed" else (type, type)
    left, right = (expression(program, scope, x, depth - 1) for x in types)
    if style == "literal":
        right = literal(program, type)
        return (right, left) if program.chance(0.2) else (left, right)
    return left, right


def condition(program, scope, depth):
    forms = {"compare": 6, "bits": 2, "boundary": 3 if scope.loops else 0, "truth": 0.5}
    if depth > 0:
        forms |= {"logic": 3, "not": 0.7, "chain": 0.7}
    match program.weighted(forms):
        case "compare":
            left, right = operands(program, scope, program.type(), depth)
            return f"{left} {program.pick(COMPARISONS)} {right}"
        case "bits":
            value = expression(program, scope, program.pick(["int", program.type(INTEGERS)]), 0)
            return f"{value} {program.pick(['& 1', '% 3', '& 7', '& 63'])} {program.pick('=!')}= 0"
        case "boundary":
            loop = program.pick(scope.loops)
            others = [x.variable for x in scope.loops]
            bound = program.pick(["0", "1", "9", f"{loop.dimension} - 1", "w", *others])
            return f"{loop.variable} {program.pick(COMPARISONS)} {bound}"
        case "truth":
            value = leaf(program, scope, program.pick(["bool", program.type()]))
            return program.pick([f"bool({value})", f"math.isnan(f64({value}))"])
        case "logic":
            left, right = (condition(program, scope, depth - 1) for _ in range(2))
            return f"({left}) {program.pick(['and', 'or', 'and', 'or', '&', '|', '^'])} ({right})"
        case "not":
            return f"not ({condition(program, scope, depth - 1)})"
    type = program.type()
    return f" {program.pick(COMPARISONS)} ".join(leaf(program, scope, type) for _ in range(3))


def integer_operation(program, scope, type, depth):
    def value():
        return expression(program, scope, type, depth - 1)

    match program.weighted({"bits": 3, "divide": 3, "shift": 2, "unary": 1, "round": 0.5}):
        case "bits":
            left, right = operands(program, scope, type, depth)
            return f"({left} {program.pick('&|^')} {right})"
        case "divide":
            operator = program.pick(["//", "%"])
            if program.chance(0.5):
                constants = [2, 3, 7, 8, 10, 64] + ([] if type in UNSIGNED else [-1, -3, -4])
                return f"({value()} {operator} {program.pick(constants)})"
            divisor = leaf(program, scope, type)
            if program.risky and program.chance(0.1):
                return f"({value()} {operator} {divisor})"
            if program.chance(0.5):
                return f"({value()} {operator} ({divisor} | 1))"
            return f"({value()} {operator} {divisor} if {divisor} != 0 else {value()})"
        case "shift":
            count = program.pick([str(program.pick([0, 1, 3, 7, 8, 31, 32, 64])), value()])
            return f"({value()} {program.pick(['<<', '>>'])} {count})"
        case "round":
            function = program.pick(["round", "math.floor", "math.ceil", "int"])
            return f"{type}({function}({expression(program, scope, program.type(FLOATS), 0)}))"
    return program.pick(["(~{})", "({} ** 2)", "({} ** 3)"]).format(value())


def float_operation(program, scope, type, depth):
    left, right = (expression(program, scope, type, depth - 1) for _ in range(2))
    forms = {f"math.fabs({left})": 0.5}
    if EXACT_DIVISION:
        forms |= {f"({left} / {right})": 4, f"({left} / {literal(program, type)})": 2}
        forms |= {f"math.sqrt({left})": 2, f"({left} % {right})": 0.1}
    if type != "float":
        # Adding zero hides which of two zeros NumPy picks, as that varies with the CPU.
        extreme = program.pick(["minimum", "maximum", "fmin", "fmax"])
        forms[f"(np.{extreme}({left}, {right}) + 0.0)"] = 2
        forms[f"np.{program.pick(['floor', 'ceil', 'trunc', 'rint'])}({left})"] = 1
    return program.weighted(forms)


def helper_call(program, scope, type, depth):
    name, parameters, _ = program.pick(x for x in program.helpers if x[2] == type)
    arguments = [expression(program, scope, x, depth - 1) for x in parameters]
    row = "row" if scope.in_helper else f"along_{program.pick(scope.dimensions)}"
    program.charge(scope, 8)
    return f"{name}({', '.join(arguments)}, {row}, zero)"


def expression(program, scope, type, depth):
    if type == "bool":
        return f"({condition(program, scope, depth)})"
    if depth <= 0 or program.chance(0.15):
        return leaf(program, scope, type)
    forms = {"arithmetic": 8, "special": 5, "cast": 2, "choice": 1.5, "extreme": 1.5, "sign": 1}
    forms["call"] = 3 * any(result == type for _, _, result in program.helpers)
    match program.weighted(forms):
        case "arithmetic":
            left, right = operands(program, scope, type, depth)
            return f"({left} {program.pick('++--**')} {right})"
        case "special":
            operation = float_operation if is_float(type) else integer_operation
            return operation(program, scope, type, depth)
        case "cast":
            if program.chance(0.1):
                return f"{type}(TABLE[{leaf(program, scope, 'int')} & 7])"
            source = program.pick([program.type(), program.type(), "int", "bool"])
            return f"{type}({expression(program, scope, source, depth - 1)})"
        case "choice":
            left, right = operands(program, scope, type, depth)
            if program.chance(0.15):
                return f"({type}({left}) {program.pick(['and', 'or'])} {right})"
            return f"({left} if {condition(program, scope, depth - 1)} else {right})"
        case "extreme":
            left, right = operands(program, scope, type, depth)
            return f"{program.pick(['min', 'max'])}({left}, {right})"
        case "call":
            return helper_call(program, scope, type, depth)
    return program.pick(["abs({})", "(-{})"]).format(expression(program, scope, type, depth - 1))
