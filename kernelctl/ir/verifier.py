"""Checks the rules of nodes.py and operators.py, so that a faulty pass is caught where it ran."""

from kernelctl.errors import InternalError
from kernelctl.ir import nodes, operators
from kernelctl.ir.build import constant
from kernelctl.ir.calls import is_foreign
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.gpu import GRID_SITE
from kernelctl.ir.nodes import Array, Body, Constant, Expression, Operation, Statement, Variable
from kernelctl.ir.printer import format_body, format_expression
from kernelctl.ir.types import BOOL, I32, I64, POINTER
from kernelctl.ir.walk import bodies, defines, expressions, with_bodies

_COUNTERS = (I64, I32)  # i32 only in device functions


def verify(definition: KernelDefinition) -> None:
    """Raise InternalError at the first statement of `definition.body` that breaks a rule."""
    _Verifier(definition).body(definition.body)


class _Broken(Exception):
    pass


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise _Broken(rule)


class _Verifier:
    def __init__(self, definition: KernelDefinition) -> None:
        self.definition = definition
        # Each visible variable and label, with the number of parallel loops around its definition.
        self.visible = {variable.name: (variable, 0) for variable in definition.info.inputs}
        self.labels: dict[str, int] = {}
        self.defined = set(self.visible)
        self.depth = 0

    def body(self, body: Body) -> None:
        outer = len(self.visible)
        for statement in body:
            self.statement(statement)
        self.forget(outer)

    def forget(self, count: int) -> None:
        while len(self.visible) > count:
            self.visible.popitem()

    def statement(self, statement: Statement) -> None:
        outer, depth = len(self.visible), self.depth
        try:
            for expression in expressions(statement):
                self.expression(expression)
            self.rules(statement)
            if isinstance(statement, nodes.Parallel) or getattr(statement, "parallel", False):
                self.depth += 1
            for variable in defines(statement):
                self.claim(variable.name)
                _require(variable.mutable == isinstance(statement, nodes.Declare), "mutability")
                self.visible[variable.name] = variable, self.depth
            if isinstance(statement, nodes.Block):
                self.claim(statement.label)
                self.labels[statement.label] = depth
        except _Broken as broken:
            text = format_body((with_bodies(statement, lambda _: ()),)).splitlines()[0]
            raise InternalError(f"bad IR at {statement.span}: {broken}: {text}") from None
        if inner := bodies(statement):
            for body in inner:
                self.body(body)
            self.forget(outer)
            self.depth = depth
            self.labels.pop(getattr(statement, "label", ""), None)

    def claim(self, name: str) -> None:
        _require(name not in self.defined, f"{name} is defined twice")
        _require(name.rpartition(".")[2].isdecimal(), f"{name} has no number")
        self.defined.add(name)

    def rules(self, statement: Statement) -> None:
        site = getattr(statement, "site", None)
        _require(
            site in (None, GRID_SITE) or 0 <= site < len(self.definition.sites), "no such site"
        )
        match statement:
            case nodes.Let(variable, value) | nodes.Declare(variable, value):
                _require(value is None or value.type == variable.type, "types differ")
            case nodes.Assign(variable, value) | nodes.Reduce(variable, _, value):
                self.expression(variable)
                _require(variable.mutable and value.type == variable.type, "bad assignment")
                if isinstance(statement, nodes.Reduce):
                    _require(statement.operator in operators.REDUCTIONS, "not a reduction")
                else:
                    _require(self.visible[variable.name][1] == self.depth, "assigns a shared value")
            case nodes.Index(variable, first, second):
                _require(variable.type == first.type == second.type == I64, "not i64")
            case nodes.For(variable, first, second):
                _require(variable.type == first.type == second.type in _COUNTERS, "bad counter")
            case nodes.If(condition) | nodes.Check(condition):
                _require(condition.type == BOOL, "the condition is not a boolean")
            case nodes.Load() | nodes.Store() | nodes.Update():
                _access(statement)
            case nodes.Allocate(variable) | nodes.Table(variable):
                _require(variable.type == POINTER, "not a pointer")
            case nodes.Leave(label):
                _require(self.labels.get(label) == self.depth, "cannot leave that block")
            case nodes.Call(variables) if is_foreign(statement):
                _require(len(variables) < 2 and site is None, "not a call of a C function")
            case nodes.Call(variables, name, arguments):
                callee = next((x for x in self.definition.functions if x.name == name), None)
                if callee is None:
                    raise _Broken("no such function")
                taken = [parameter.type for parameter in callee.parameters]
                _require([x.type for x in arguments] == taken, "wrong arguments")
                _require(tuple(x.type for x in variables) == callee.results, "wrong results")
            case nodes.Return(values):
                _require(self.depth == 0, "returns from a parallel loop")
                found = [x.element if isinstance(x, Array) else x.type for x in values]
                wanted = [result.element for result in self.definition.info.results]
                _require(found == wanted, "wrong results")

    def expression(self, expression: Expression) -> None:
        if isinstance(expression, Variable):
            known = self.visible.get(expression.name)
            _require(known and known[0] == expression, f"{expression.name} is not in scope")
        elif isinstance(expression, Constant):
            values = expression.value if type(expression.value) is tuple else (expression.value,)
            element = expression.type.element
            exact = all(constant(element, value) == Constant(element, value) for value in values)
            _require(exact, f"{expression.value!r} is not a {element}")
        else:
            for operand in expression.operands:
                self.expression(operand)
            if not _well_typed(expression):
                raise _Broken(f"ill-typed {format_expression(expression)}")


def _access(access: nodes.Load | nodes.Store | nodes.Update) -> None:
    array = access.array
    _require(array.base.type == POINTER, "the base is not a pointer")
    _require(len(access.indices) == len(array.strides) == len(array.shape), "wrong rank")
    _require(all(x.type == I64 for x in (array.offset, *array.strides, *array.shape)), "not i64")
    if isinstance(access, nodes.Update):
        is_exchange = isinstance(access, nodes.Atomic) and access.operator == "exchange"
        _require(is_exchange or access.operator in operators.REDUCTIONS, "not a reduction")
        _require(all(index.type in _COUNTERS for index in access.indices), "an index is not i64")
        return
    value = access.variable if isinstance(access, nodes.Load) else access.value
    lanes = value.type.lanes
    _require(value.type.element == array.element, "wrong element type")
    _require((lanes > 1) == (access.lanes is not None), "lanes do not match the value")
    for index in access.indices:
        gathers = index.type.is_integer and index.type.lanes == lanes > 1
        _require(index.type in _COUNTERS or gathers, "an index is not i64")
    if access.lanes and (mask := access.lanes.mask):
        _require(mask.type.is_bool and mask.type.lanes == lanes, "bad mask")


def _well_typed(operation: Operation) -> bool:
    operator, result = operation.operator, operation.type
    types = [operand.type for operand in operation.operands]
    if operators.ARITY.get(operator) != len(types):
        return False
    same = all(type == result for type in types)
    if operator in operators.COMPARISONS:
        return types[0] == types[1] and result.is_bool and result.lanes == types[0].lanes
    if operator in operators.OVERFLOW_TESTS:
        return result == BOOL and types[0].is_integer and len(set(types)) == 1
    if operator in operators.CONVERSIONS:
        if operator == "bitcast":
            return result.bits * result.lanes == types[0].bits * types[0].lanes
        fits = operator == "cast" or (types[0].is_float and result.is_integer)
        return fits and result.lanes == types[0].lanes
    match operator:
        case "select":
            chooses = types[0].is_bool and types[0].lanes in (1, result.lanes)
            return chooses and types[1] == types[2] == result
        case "broadcast":
            return types[0] == result.element
        case "shuffle":
            fits = all(lane < 2 * types[0].lanes for lane in operation.detail)
            expected = types[0].with_lanes(len(operation.detail))
            return fits and types[0] == types[1] and result == expected
        case "pack2" | "pack4":
            return result.lanes == len(types) and all(type == result.element for type in types)
        case "advance":
            return result == POINTER and types == [POINTER, I64]
        case "field":
            return result == POINTER and same and len(operation.detail) == 2
        case "calls_c":
            return result == BOOL
        case "null":
            return result == POINTER
        case "address":
            return result == I64 and types == [POINTER]
        case "extract":
            return types[0].element == result and types[1] == I64
        case "any" | "all" | "first_lane":
            return types[0].is_bool and result == (I64 if operator == "first_lane" else BOOL)
    if operator in operators.BITWISE:
        return same and (result.is_integer or result.is_bool)
    if operator in operators.SHIFTS or operator in operators.LIBRARY_INTEGER:
        return same and result.is_integer
    if operator in operators.FLOAT or operator in operators.LIBRARY_FLOAT:
        return same and result.is_float
    return same and (not result.is_bool or operator in operators.REDUCTIONS - {"add", "multiply"})
