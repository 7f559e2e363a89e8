"""What the passes share while they compile one kernel."""

from itertools import combinations, count

from kernelctl.analysis.aliasing import Aliases, accesses_in
from kernelctl.analysis.values import Values
from kernelctl.analysis.variance import Variance
from kernelctl.errors import Span
from kernelctl.ir.build import array_name
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.loops import LoopId, identify_loops, loop_id
from kernelctl.ir.machine import Machine
from kernelctl.ir.nodes import Array, Body, For, Function, Load
from kernelctl.ir.remarks import AccessPattern, KeptCheck, Remark, Topic
from kernelctl.ir.walk import names_for


class Context:
    def __init__(self, definition: KernelDefinition, machine: Machine) -> None:
        self.info = definition.info
        self.settings = definition.settings
        self.sites = definition.sites
        self.source = definition.body  # as the front end gave it
        self.machine = machine
        self.names = names_for(definition.body, self.info.inputs)
        # Any two arguments may be one array, until the "identical" pass keeps only some pairs.
        arrays = [x.name for x in self.info.arguments if isinstance(x.value, Array)]
        self.identical_pairs: tuple[tuple[str, str], ...] = tuple(combinations(arrays, 2))
        # What the user is told, by span. Dicts keep their order and drop repeats.
        self.remarks: dict[Remark, None] = dict.fromkeys(definition.remarks)
        self.kept_checks: dict[KeptCheck, None] = {}
        # Decisions about loops.
        self._origins = count(1)
        self.threaded: set[LoopId] = set()
        self.serialised: set[LoopId] = set()  # pranges that may have to run in order
        self.lanes: dict[LoopId, int] = {}
        self.tiled: set[LoopId] = set()  # any other copy of these loops is for small sizes
        self.hosts: dict[LoopId, LoopId] = {}  # the loop that each fused one became part of
        self.scalar_tails: set[LoopId] = set()
        self.accesses: dict[LoopId, dict[AccessPattern, None]] = {}
        self.functions: dict[str, Function] = {}  # those that passes have made, by name
        self.simplified: Body | None = None  # the latest body known to be in `simplify`'s form
        # The latest analyses. Most passes change nothing, so the next can use them again.
        self._values: tuple[Body, Values] | None = None
        self._aliases: tuple[Body, object, Aliases] | None = None

    def identify_loops(self, body: Body) -> Body:
        """With a new identity for each loop."""
        return identify_loops(body, self._origins)

    def values(self, body: Body) -> Values:
        """The affine form and interval of each integer in the body."""
        if self._values is None or self._values[0] is not body:
            self._values = body, Values(body, self.info)
        return self._values[1]

    def aliases(self, body: Body) -> Aliases:
        """Which of the body's arrays may be one, given the arguments that may."""
        pairs = self.identical_pairs
        if self._aliases is None or self._aliases[0] is not body or self._aliases[1] != pairs:
            self._aliases = body, pairs, Aliases(body, self.info, pairs)
        return self._aliases[2]

    def remark(self, topic: Topic, span: Span, message: str, hint: str = "") -> None:
        self.remarks[Remark(topic, span, message, hint)] = None

    def record_lanes(self, loop: For, variance: Variance, lanes: int) -> None:
        """Note for `inspect` that a loop got lanes, and how its accesses spread over them."""
        self.lanes.setdefault(loop_id(loop), lanes)
        patterns = self.accesses.setdefault(loop_id(loop), {})
        for access in accesses_in(loop.body):
            name, writes = array_name(access.array), not isinstance(access, Load)
            patterns[AccessPattern(name, writes, variance.pattern(access))] = None
