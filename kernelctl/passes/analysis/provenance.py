"""Which values in a nest of loops come from data, rather than from sizes and scalars alone."""

from kernelctl.ir import nodes
from kernelctl.ir.nodes import Body, Expression, For, Load, Statement, Table
from kernelctl.ir.walk import defines, expressions, variables_in
from kernelctl.passes.analysis.values import Values

_MOST_LISTED = 64  # a table this short is a tuple of the source, such as a stencil's offsets


class Provenance:
    """The nest's own body has depth 1, and each loop inside it adds one."""

    def __init__(self, nest: For, values: Values) -> None:
        self._values = values
        self._depths: dict[str, int] = {}
        self._exits: dict[str, int] = {}  # for each block, of what decides whether it is left
        self._declared: dict[str, int] = {}  # how many statements are around each variable
        before = None
        while before != (before := (dict(self._depths), dict(self._exits))):
            self._visit((nest,), 0, ())

    def depth(self, *roots: Expression) -> int:
        """Of the deepest load in the nest that they depend on, or 0 if there is none."""
        return max((self._depths.get(x.name, 0) for x in variables_in(roots)), default=0)

    def listed(self, load: Load) -> list[int] | None:
        """The integers among which a load chooses, if the source lists them."""
        table, type = self._values.definitions.get(load.array.base.name), load.array.element
        if not (isinstance(table, Table) and type.is_integer):
            return None
        starts = range(0, len(table.data), type.size)
        if not 0 < len(starts) <= _MOST_LISTED:
            return None
        items = (table.data[at : at + type.size] for at in starts)
        return [int.from_bytes(item, "little", signed=type.kind == "int") for item in items]

    def _visit(self, body: Body, depth: int, control: tuple[int, ...]) -> None:
        """`control` has, for each statement around `body`, the depth of what steers it."""
        for statement in body:
            own = self.depth(*expressions(statement))
            match statement:
                case Load() if not self.listed(statement):
                    own = depth
                case nodes.Declare(variable):
                    self._declared[variable.name] = len(control)
                case nodes.Assign(variable) | nodes.Reduce(variable):
                    steering = control[self._declared.get(variable.name, 0) :]
                    self._raise(variable.name, max(own, *steering, 0))
                case nodes.Leave(label):
                    steering = control[self._declared.get(label, 0) :]
                    self._exits[label] = max(self._exits.get(label, 0), *steering, 0)
            self._nested(statement, depth, control, own)

    def _nested(self, statement: Statement, depth: int, control: tuple[int, ...], own: int) -> None:
        match statement:
            case nodes.If(_, then, otherwise):
                self._visit(then + otherwise, depth, (*control, own))
            case nodes.Block(label, body):
                self._declared[label] = len(control)
                self._visit(body, depth, (*control, self._exits.get(label, 0)))
            case For(variable, start, _, body):
                self._raise(variable.name, self.depth(start))
                self._visit(body, depth + 1, (*control, own))
            case nodes.While(body):
                self._visit(body, depth + 1, (*control, 0))
            case _:
                for variable in defines(statement):
                    self._raise(variable.name, own)

    def _raise(self, name: str, depth: int) -> None:
        if depth > self._depths.get(name, 0):
            self._depths[name] = depth
