"""The vectoriser's cost model: choose which loop of each nest gets the SIMD lanes, and how many.

    for i in prange(n):                  for i in prange(n), 16 lanes:
        for k in range(m):         =>        for k in range(m):
            s += a[k, i]                         s += a[k, i]

Every loop that could legally be vectorised, outer ones too, is costed against leaving the lanes to
the loops inside it. The choice is recorded in the loop's schedule, and vectorise.py carries it out.
A loop that is legal only if two pointers differ is versioned on that, and so is one whose
dependence has a distance known only at run time. A constant distance limits the lanes.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from kernelctl.analysis.aliasing import Access, accesses_in
from kernelctl.analysis.cost import SIMPLE, chain_cycles, own_cycles
from kernelctl.analysis.lane_cost import LoopShapes, VectorCost, divides_in, lane_bits
from kernelctl.analysis.last_values import LastValues
from kernelctl.analysis.legality import (
    MOST_LANES,
    LaneLimits,
    Obstacle,
    carried_obstacle,
    lane_obstacle,
)
from kernelctl.analysis.variance import Variance
from kernelctl.ir import nodes
from kernelctl.ir.build import apply, array_name, trip_count
from kernelctl.ir.effects import EXIT, ORDINARY, does_only
from kernelctl.ir.loops import loop_id
from kernelctl.ir.nodes import Body, Expression, For, Statement
from kernelctl.ir.walk import bodies, changed_variables, clone, contains, transform_outermost, walk
from kernelctl.transforms.context import Context
from kernelctl.transforms.distribution import Stage, distributed, find_stages
from kernelctl.transforms.skim import Skim, find_skim, skimmed
from kernelctl.transforms.updates import distinct_updates
from kernelctl.transforms.versioning import as_cold


class _Choice(NamedTuple):
    lanes: int
    # If one of these holds before the loop, a scalar version has to run.
    pointer_tests: Sequence[Expression] = ()
    length_tests: Sequence[Expression] = ()  # of a dependence, or of the loop
    skim: Skim | None = None
    has_dependence: bool = False  # one that the lanes keep
    stages: Sequence[Stage] = ()  # into which it is distributed


def choose_lanes(body: Body, context: Context) -> Body:
    chooser = _Chooser(body, context)
    _, choices = chooser.best(body, None, False)

    def change(loop: Statement) -> Body | None:
        if not isinstance(loop, For) or loop not in choices:
            return None
        lanes, pointer_tests, length_tests, skim, _, stages = choices[loop]
        context.record_lanes(loop, chooser.shapes.variance(loop), lanes)
        if skim:
            context.scalar_tails.add(loop_id(loop))
            return skimmed(loop, skim, lanes, context)
        schedule = loop.schedule._replace(lanes=lanes, granule=lanes)
        fast: Body = (replace(loop, schedule=schedule),)
        if stages:
            in_order = any(stage.recurrences for stage in stages)
            note = (
                f"split into {len(stages)} loops" + ", so only its recurrence is scalar" * in_order
            )
            context.remark("unroll", loop.span, note)
            fast = distributed(loop, stages, lanes, context)
        if not (pointer_tests or length_tests):
            return fast
        clash = reduce(partial(apply, "or"), (*pointer_tests, *length_tests))
        if not length_tests:
            return (nodes.If(clash, as_cold((loop,), context), fast, loop.span, rare=True),)
        # A short length is no rarity, so the scalar version is optimised like any other loop.
        note = "has no lanes if a test before it finds it, or a dependence in it, too short"
        context.remark("hoist", loop.span, note)
        return (nodes.If(clash, clone((loop,), context.names), fast, loop.span),)

    chosen = transform_outermost(body, change)
    if body is context.simplified and not any(
        x.pointer_tests or x.length_tests or x.skim or x.stages for x in choices.values()
    ):
        context.simplified = chosen  # only schedules changed
    return chosen


class _Chooser:
    def __init__(self, body: Body, context: Context) -> None:
        self.context, self.machine = context, context.machine
        self.values = context.values(body)
        self.aliases = context.aliases(body)
        self.shapes = LoopShapes(self.values, self.machine)

    def best(
        self, body: Body, innermost: For | None, in_parallel: bool
    ) -> tuple[float, dict[For, _Choice]]:
        """The cheapest way to run `body` with no lanes around it."""
        cycles, choices = 0.0, dict[For, _Choice]()
        for statement in body:
            cycles += own_cycles(statement, self.machine)
            if isinstance(statement, Access):
                cycles += self.shapes.miss(statement, innermost)
            elif isinstance(statement, For):
                cost, inner = self.best_loop(statement, in_parallel)
                cycles, choices = cycles + cost, choices | inner
                continue
            for inner_body in bodies(statement):
                cost, inner = self.best(inner_body, innermost, in_parallel)
                if isinstance(statement, nodes.While):
                    cost = max(cost, self.machine.cycles.carried_latency) * self.shapes.trips(
                        statement
                    )
                cycles, choices = cycles + cost, choices | inner
        return cycles, choices

    def best_loop(self, loop: For, in_parallel: bool) -> tuple[float, dict[For, _Choice]]:
        if loop.schedule.cold or loop.schedule.lanes > 1:
            return 0.0, {}
        cycles, choices = self.best(loop.body, loop, in_parallel or loop.parallel)
        if loop.schedule.strips:
            return cycles * self.shapes.trips(loop), choices
        throughput = cycles
        if any(variable.type.is_float for variable in changed_variables(loop.body)):
            cycles = max(cycles, self.machine.cycles.carried_latency)
        trips = self.shapes.trips(loop)
        scalar = (cycles + SIMPLE) * trips
        choice = self.obstacle(loop, in_parallel) or self.widest(loop)
        skimming = None
        if isinstance(choice, Obstacle) or choice.has_dependence:
            skimming = self.skimming(loop, scalar)
        if isinstance(choice, _Choice):
            variance = self.shapes.variance(loop)
            bits = lane_bits(loop, variance)
            native = self.machine.vector_bits // bits
            distinct = distinct_updates(loop, self.values, self.aliases)
            each = VectorCost(self.shapes, variance, bits, native, distinct).body(loop.body, loop)
            setup = self.machine.cycles.vector_setup * (1 + len(changed_variables(loop.body)))
            vector = (each + SIMPLE) * -(-trips // native) + setup
            forced = self.context.settings.lanes and not choices
            if vector < (skimming[0] if skimming else scalar) or forced:
                wanted = self.context.settings.lanes or native * self.registers(
                    loop, native, distinct
                )
                return vector, {loop: choice._replace(lanes=min(wanted, choice.lanes))}
            obstacle = self.too_slow(loop, variance, distinct)
        else:
            obstacle = choice
        if other := skimming or self.distributing(loop, throughput):
            return other
        if loop_id(loop) in self.context.serialised and not loop.parallel:
            obstacle = Obstacle(obstacle.cause)  # it was written as a prange, so that is no fix
        # An array statement's loops share a span, and its author cannot reorder them.
        if not (loop.schedule.generated and choices):
            self.context.remark("scalar", loop.span, *obstacle)
        return scalar, choices

    def skimming(self, loop: For, scalar: float) -> tuple[float, dict[For, _Choice]] | None:
        settings = self.context.settings
        allowed = settings.lanes != 1 and not self.context.info.specialisation.serial
        # With no checks, nothing has shown that the elements past an early exit exist.
        may_overrun = not settings.checked and not does_only(loop.body, ORDINARY & ~EXIT)
        skim = find_skim(loop, self.values) if allowed and not may_overrun else None
        if skim is None:
            return None
        probe = replace(loop, body=skim.probe)
        variance = self.shapes.variance(probe)
        bits = lane_bits(probe, variance)
        native = self.machine.vector_bits // bits
        lanes, trips = settings.lanes or min(4 * native, 64), self.shapes.trips(loop)
        each = VectorCost(self.shapes, variance, bits, native, set()).body(probe.body, probe)
        cycles = (each + SIMPLE) * trips / native + self.machine.loops.acting_share * scalar
        if cycles > scalar / 2 or trips < 2 * lanes or lane_obstacle(probe, variance):
            return None
        return cycles, {loop: _Choice(lanes, skim=skim)}

    def distributing(self, loop: For, each: float) -> tuple[float, dict[For, _Choice]] | None:
        """`each` is the work of one scalar iteration, which runs beside its recurrences."""
        settings, machine, trips = self.context.settings, self.machine, self.shapes.trips(loop)
        least = machine.loops.distributed_least_trips
        if settings.lanes == 1 or self.context.info.specialisation.serial or trips <= least:
            return None
        variance = self.shapes.variance(loop)
        stages = find_stages(loop, variance, self.aliases, settings.fast_math)
        if not stages:
            return None
        bits = lane_bits(loop, variance)
        native = machine.vector_bits // bits
        vector = VectorCost(self.shapes, variance, bits, native, set())
        split, whole = 0.0, each + SIMPLE
        for body, recurrences, received in stages:
            latency = max((chain_cycles(x, machine) for x in recurrences), default=0.0)
            passing = SIMPLE + len(received) * (machine.cycles.load + machine.cycles.store)
            if recurrences:
                split += max(latency, self.best(body, loop, True)[0] + passing)
            else:
                split += (vector.body(body, loop) + passing) / native
            whole = max(whole, latency)
        if split * machine.loops.distributed_gain > whole:
            return None
        is_long = self.values.constant_trips(loop) or settings.lanes
        tests = [] if is_long else [apply("less", trip_count(loop), least)]
        lanes = settings.lanes or min(2 * native, MOST_LANES)
        return split * trips, {loop: _Choice(lanes, length_tests=tests, stages=stages)}

    def obstacle(self, loop: For, in_parallel: bool) -> Obstacle | None:
        settings = self.context.settings
        if self.context.info.specialisation.serial:
            return Obstacle("the arguments overlap", "pass arrays that share no memory")
        if settings.lanes == 1:
            return Obstacle("the lanes setting is 1", "remove the setting")
        inner = [statement for statement in walk(loop.body) if isinstance(statement, For)]
        if any(x.schedule.lanes > 1 for x in inner):
            return Obstacle("it holds register tiles")
        if not (in_parallel or loop.parallel) and any(x.parallel for x in inner):
            return Obstacle("it starts the threads of a prange")
        variance = self.shapes.variance(loop)
        last = LastValues(loop, self.values, self.aliases).found
        return carried_obstacle(loop, settings.fast_math, last) or lane_obstacle(loop, variance)

    def widest(self, loop: For) -> _Choice | Obstacle:
        """The most lanes that the loop's dependences allow, and the tests that they need."""
        variance, forced = self.shapes.variance(loop), self.context.settings.lanes
        limits = LaneLimits(loop, variance, self.aliases)
        if limits.obstacle:
            return limits.obstacle
        lanes = MOST_LANES
        if not limits.has_dependence:
            return _Choice(lanes, limits.pointer_tests())
        native, loops = self.machine.vector_bits // lane_bits(loop, variance), self.machine.loops
        for distance, obstacle in limits.distances.items():
            least = loops.straddled_vectors if distance % native else loops.forwarded_vectors
            if distance < least * native and not forced:
                return obstacle
            lanes = min(lanes, 1 << distance.bit_length() - 1)
        lanes = min(lanes, forced or loops.tested_vectors * native) if limits.offsets else lanes
        tests = limits.offset_tests(lanes)
        if not forced and self.values.constant_trips(loop) is None:
            # Masked stores would stall the loads of the next short row.
            tests.append(apply("less", trip_count(loop), loops.forwarded_vectors * native))
        return _Choice(lanes, limits.pointer_tests(), tests, None, True)

    def too_slow(self, loop: For, variance: Variance, distinct: set[Statement]) -> Obstacle:
        for access in accesses_in(loop.body):
            name = array_name(access.array)
            if isinstance(access, nodes.Update) and access not in distinct:
                return Obstacle(f"lanes would have to update {name} one at a time")
            if (pattern := variance.pattern(access)) in ("strided", "gathered"):
                fix = "index the last axis by this loop's variable"
                return Obstacle(f"{pattern} access to {name} would cost more than lanes save", fix)
        return Obstacle("it is too short for lanes to pay")

    def registers(self, loop: For, native: int, distinct: set[Statement]) -> int:
        """Registers for each value: enough to hide latency, and few enough not to spill."""
        if self.context.settings.unroll:
            return 1 << self.context.settings.unroll.bit_length() - 1
        variance, statements = self.shapes.variance(loop), list(walk(loop.body))
        accesses = [statement for statement in statements if isinstance(statement, Access)]
        if any(isinstance(x, nodes.Update) and x not in distinct for x in accesses):
            return 1
        sizes = self.machine.loops
        if scratch := [x.array.element.bits for x in accesses if variance.is_interleaved(x)]:
            # The loops over a scratch array count in scalars, which more registers share.
            lanes = min(4 * self.machine.vector_bits // max(scratch), sizes.scratch_lanes)
            return max(lanes // native, 1)
        if len(statements) > sizes.interleaved_statements:
            return 1
        if any(variance.pattern(x) == "gathered" for x in accesses):
            return 2 if native < 8 and len(statements) < sizes.interleaved_gather_statements else 1
        if any(divides_in(x) for x in statements if isinstance(x, nodes.While)):
            return 1  # the divider is busy with one register, and more lanes would only wait
        spare = self.machine.vector_registers // 16
        variables = [self.values.variables[name] for name in variance.steps]
        carried = sum(variable.mutable for variable in variables) / spare
        wanted = 4 if carried <= 2 else 2 if carried <= 6 else 1
        if any(variance.pattern(x) == "strided" for x in accesses):
            # Shuffles take registers of their own, so only long chains of work get a second.
            is_long = len(statements) > sizes.interleaved_shuffle_statements and native <= 16
            wanted = min(wanted, 2 if is_long or contains(loop.body, For, nodes.While) else 1)
        if sum(isinstance(x, nodes.Store) for x in accesses) >= sizes.independent_stores * spare:
            wanted = 1
        while wanted > 1 and self.shapes.trips(loop) < 2 * wanted * native:
            wanted //= 2
        return wanted
