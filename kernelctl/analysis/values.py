"""Value-range analysis: each integer's affine form and interval, wherever it is visible."""

from kernelctl.ir.affine import Affine
from kernelctl.ir.build import add, cast, integer, multiply
from kernelctl.ir.definition import KernelInfo
from kernelctl.ir.intervals import Interval, result_interval
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Constant,
    Expression,
    For,
    Index,
    Let,
    Load,
    Operation,
    Parallel,
    Reduce,
    Statement,
    Variable,
    While,
)
from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.ir.types import I64, limits
from kernelctl.ir.walk import defines, walk

# No variable is stepped more often: it would take a core years, and a GPU over a day.
MAX_STEPS = 1 << 60
_MOST_WORKERS = 1 << 31
_MOST_TERMS = 8  # keeps long sums from costing quadratic time


class Values:
    """With `raw_indices`, an Index counts as its operand, as if no index were negative."""

    def __init__(self, body: Body, info: KernelInfo, raw_indices: bool = False) -> None:
        self.variables: dict[str, Variable] = {}
        self.arguments = {argument.value for argument in info.arguments}
        self.order: dict[str, int] = {}
        self.definitions: dict[str, Statement] = {}
        self.changes: dict[str, list[Assign | Reduce]] = {}  # of each mutable variable
        self._forms: dict[str, Affine] = {}
        self._exact: dict[str, Affine] = {}
        self._intervals: dict[str, Interval] = {}
        for variable in info.inputs:
            self._introduce(variable)
        self._intervals.update({size.name: (0, MAX_DIMENSION) for size in info.dimensions})
        for statement in walk(body):
            if type(statement) is Assign or type(statement) is Reduce:
                self.changes.setdefault(statement.variable.name, []).append(statement)
            for variable in defines(statement):
                self._introduce(variable)
                self.definitions[variable.name] = statement
                if variable.type.is_integer and variable.type.lanes == 1:
                    self._analyse(variable, statement, raw_indices)

    def _introduce(self, variable: Variable) -> None:
        self.variables[variable.name] = variable
        self.order[variable.name] = len(self.order)
        if variable.type.kind in ("int", "uint", "bool"):
            self._intervals[variable.name] = limits(variable.type)

    def _analyse(self, variable: Variable, statement: Statement, raw_indices: bool) -> None:
        name, form, found = variable.name, None, None
        match statement:
            case Let():
                if type(operation := statement.value) is Operation:
                    form = self._linear(operation)
                    found = self._interval(operation) if form is None else None
            case For(_, start, stop):
                found = self.range_of(start)[0], self.range_of(stop)[1] - 1
            case Parallel(worker=worker, count=count):
                found = 0, _MOST_WORKERS if variable == worker else max(self.range_of(count)[1], 0)
            case Index(_, value) if raw_indices:
                form = self.form(value)
            case Index(_, _, extent):
                found = 0, self.range_of(extent)[1] - 1
        if form is not None:
            found = self.interval(form)
            if len(form.terms) <= _MOST_TERMS:
                self._forms[name] = form
        low, high = limits(variable.type)
        if found and low <= found[0] and found[1] <= high:
            self._intervals[name] = found
            if name in self._forms:
                self._exact[name] = self._forms[name]

    def _linear(self, operation: Operation) -> Affine | None:
        operands = operation.operands
        match operation.operator:
            case "add":
                return self.form(operands[0]) + self.form(operands[1])
            case "subtract":
                return self.form(operands[0]) - self.form(operands[1])
            case "negate":
                return -self.form(operands[0])
            case "multiply" if isinstance(operands[1], Constant):
                return self.form(operands[0]) * operands[1].value
            case "shift_left" if isinstance(operands[1], Constant) and 0 <= operands[1].value < 63:
                return self.form(operands[0]) * (1 << operands[1].value)
            case "cast" if operands[0].type.is_integer:
                widens = operation.type.bits > operands[0].type.bits
                return self.exact(operands[0]) if widens else self.form(operands[0])
        return None

    def _interval(self, operation: Operation) -> Interval | None:
        operator = operation.operator
        if operator == "worker_count":
            return 1, _MOST_WORKERS
        if operator == "cast":
            return (0, 1) if operation.operands[0].type.is_bool else None
        operands = operation.operands[1:] if operator == "select" else operation.operands
        if not operands or any(operand.type != operation.type for operand in operands):
            return None
        return result_interval(operator, *map(self.range_of, (operands[0], operands[-1])))

    def form(self, value: Expression) -> Affine:
        """A form that equals `value` modulo the size of its type."""
        if isinstance(value, Constant):
            return Affine(value.value)
        if isinstance(value, Operation):  # an argument's extent, which stays as declared
            form = self._linear(value)
            assert form
            return form
        return self._forms.get(value.name) or Affine.atom(value.name)

    def exact(self, value: Expression) -> Affine:
        """A form that equals `value`: the variable itself where its arithmetic may wrap."""
        if isinstance(value, Variable):
            return self._exact.get(value.name) or Affine.atom(value.name)
        return self.form(value)

    def range_of(self, value: Expression) -> Interval:
        if isinstance(value, Constant):
            return value.value, value.value
        assert isinstance(value, Variable)
        return self._intervals[value.name]

    def interval(self, form: Affine) -> Interval:
        low = high = form.constant
        for name, factor in form.terms.items():
            least, greatest = self._intervals[name]
            low += factor * (least if factor > 0 else greatest)
            high += factor * (greatest if factor > 0 else least)
        return low, high

    def operation(self, value: Expression) -> Operation | None:
        """The operation that computes `value`, if one does."""
        definition = self.definitions.get(value.name) if isinstance(value, Variable) else None
        if isinstance(definition, Let) and isinstance(definition.value, Operation):
            return definition.value
        return None

    def before_wrapping(self, index: Expression) -> Expression:
        """An index as the source gives it, which counts from the end if it is negative."""
        definition = self.definitions.get(index.name) if isinstance(index, Variable) else None
        match definition:
            case Index(_, value) | Let(_, Operation("add", _, (value, Constant(_, 0)))):
                return value
        return index

    def element(self, load: Load) -> tuple[object, ...]:
        """Equal for loads of one element, whether or not they share their checks."""
        return load.array, *map(self.before_wrapping, load.indices)

    def trips(self, loop: For) -> Affine:
        """How often a loop of step 1 runs; negative also means never."""
        return self.exact(loop.stop) - self.exact(loop.start)

    def constant_trips(self, loop: For) -> int | None:
        trips = self.trips(loop)
        return None if trips.terms else max(trips.constant, 0)

    def expression(self, form: Affine) -> Expression:
        """`form` in i64 arithmetic, oldest variables first so that partial sums can be hoisted."""
        total: Expression = integer(0)
        for name in sorted(form.terms, key=self.order.__getitem__):
            total = add(total, multiply(cast(I64, self.variables[name]), form.terms[name]))
        return add(total, form.constant)


def defined_in(loop: For | While) -> set[str]:
    """The names that may differ between iterations, the loop's own among them."""
    return {variable.name for statement in walk((loop,)) for variable in defines(statement)}
