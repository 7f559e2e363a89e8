"""Interleaved accesses: replace strided gathers and scatters by contiguous accesses and shuffles.

    x = gather p[i : i + 4, 0]           v = the 8 elements from p[i, 0]
    y = gather p[i : i + 4, 1]     =>    x = shuffle(v, 0, 2, 4, 6)
                                         y = shuffle(v, 1, 3, 5, 7)

With a long stride, loads of adjacent columns are read row by row and transposed. Nothing outside
the first and last element is touched.
"""

from collections.abc import Hashable

from kernelctl.errors import Span
from kernelctl.ir.build import ONE, add, multiply
from kernelctl.ir.machine import LONGEST_STRIDE
from kernelctl.ir.nodes import (
    Assign,
    Body,
    Constant,
    Declare,
    Expression,
    Lanes,
    Let,
    Load,
    Operation,
    Statement,
    Store,
    Variable,
)
from kernelctl.ir.walk import splice, walk, with_bodies
from kernelctl.transforms.context import Context

Member = tuple[int, Load | Store]  # with its distance in elements from the others of its family


def _is_strided(access: Statement) -> bool:
    if not isinstance(access, Load | Store) or not access.lanes or access.lanes.mask:
        return False
    plain = not access.array.bytewise and not access.array.element.is_bool
    return plain and access.lanes.step != ONE and all(x.type.lanes == 1 for x in access.indices)


def shuffle_strides(body: Body, context: Context) -> Body:
    if not any(map(_is_strided, walk(body))):
        return body
    return _Shuffler(body, context).body(body)


class _Shuffler:
    def __init__(self, body: Body, context: Context) -> None:
        self.names = context.names
        self.vector_bits = context.machine.vector_bits
        self.crosses_slowly = self.vector_bits == 256  # AVX, between the halves of a register
        self.values = context.values(body)
        self.aliases = context.aliases(body)
        self.replacements: dict[Statement, list[Statement]] = {}

    def body(self, body: Body) -> Body:
        run: dict[str, list[Load | Store]] = {}  # straight-line accesses, by the memory they share
        for statement in (*body, None):
            if isinstance(statement, Load | Store):
                run.setdefault(self.aliases.group(statement.array), []).append(statement)
            elif not isinstance(statement, Let | Assign | Declare):
                for accesses in run.values():
                    self.combine(accesses)
                run = {}
        return splice(body, lambda x: self.replacements.get(x, [with_bodies(x, self.body)]))

    def locate(self, access: Load | Store) -> tuple[Hashable, int]:
        """What accesses of one family have in common, and this one's distance."""
        assert access.lanes
        common: list[Hashable] = [access.array.strides, access.array.offset]
        common += access.array.element, access.lanes.step, _lanes(access)
        distance = 0
        for index, stride in zip(access.indices, access.array.strides, strict=True):
            form = self.values.form(index)
            common.append(form.shape if isinstance(stride, Constant) else form)
            distance += form.constant * stride.value if isinstance(stride, Constant) else 0
        return tuple(common), distance

    def combine(self, accesses: list[Load | Store]) -> None:
        """`accesses` are to arrays that are either disjoint or the very same."""
        places = {x: self.locate(x) for x in accesses if _is_strided(x)}
        loads: dict[Hashable, list[list[Member]]] = {}  # runs that can be read at their start
        stores: dict[Hashable, list[Member]] = {}
        for access, (common, distance) in places.items():
            family = access.array.base, common
            if isinstance(access, Store):
                stores.setdefault(family, []).append((distance, access))
                continue
            runs = loads.setdefault(family, [])
            # Even a store from before the run may end up inside it, once it is merged with others.
            earlier = accesses[: accesses.index(access)]
            start = accesses.index(runs[-1][0][1]) if runs else 0
            sinking = {x.array.base for x in earlier[start:] if isinstance(x, Store)}
            if not runs or any(
                isinstance(x, Store)
                and (place >= start or x.array.base in sinking)
                and _may_meet(x, access, places)
                for place, x in enumerate(earlier)
            ):
                runs.append([])
            runs[-1].append((distance, access))
        for run in (run for runs in loads.values() for run in runs):
            stride = _short_stride(run[0][1])
            if not stride:
                self.transpose(run, run[0][1].lanes.step)  # type: ignore[union-attr]
            while stride and run:
                low = min(distance for distance, _ in run)
                self.load_records([x for x in run if x[0] < low + abs(stride)], stride)
                run = [x for x in run if x[0] >= low + abs(stride)]
        for members in stores.values():
            stride, end = _short_stride(members[0][1]), accesses.index(members[-1][1]) + 1
            low = min(distance for distance, _ in members)
            is_whole = sorted(x - low for x, _ in members) == list(range(abs(stride)))
            if is_whole and not any(
                _may_meet(store, later, places)
                for _, store in members
                for later in accesses[accesses.index(store) + 1 : end]
            ):
                self.store_records(members, stride)

    def shuffle(
        self,
        first: Expression,
        second: Expression,
        lanes: list[int],
        span: Span,
        into: list[Statement],
    ) -> Variable:
        result = self.names.variable(first.type.with_lanes(len(lanes)))
        into.append(
            Let(result, Operation("shuffle", result.type, (first, second), tuple(lanes)), span)
        )
        return result

    def joined(self, parts: list[Expression], span: Span, into: list[Statement]) -> Expression:
        """The vectors end to end, padded with the last to a power of two."""
        while len(parts) > 1:
            parts = [*parts, parts[-1]] if len(parts) % 2 else parts
            both = list(range(2 * parts[0].type.lanes))
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [self.shuffle(low, high, both, span, into) for low, high in pairs]
        return parts[0]

    def contiguous(self, anchor: Load | Store, shift: Expression | int, count: int) -> Load:
        """A load of `count` elements, starting `shift` elements past the anchor's first."""
        array = anchor.array._replace(offset=add(anchor.array.offset, shift))
        variable = self.names.variable(array.element.with_lanes(count))
        return Load(variable, array, anchor.indices, anchor.span, Lanes(ONE))

    def load_records(self, loads: list[Member], stride: int) -> None:
        (origin, anchor), lanes = loads[0], _lanes(loads[0][1])
        places = [[distance + lane * stride for lane in range(lanes)] for distance, _ in loads]
        low, high = min(map(min, places)), max(map(max, places))
        whole = self.contiguous(anchor, low - origin, high - low + 1)
        for (_, load), wanted in zip(loads, places, strict=True):
            assert isinstance(load, Load)
            own: list[Statement] = [whole] if load is anchor else []
            order = [place - low for place in wanted]
            field = self.shuffle(whole.variable, whole.variable, order, load.span, own)
            self.replacements[load] = [*own, Let(load.variable, field, load.span)]

    def store_records(self, stores: list[Member], stride: int) -> None:
        (origin, anchor), lanes = stores[-1], _lanes(stores[-1][1])
        sources = {
            distance + lane * stride: position * lanes + lane
            for position, (distance, _) in enumerate(sorted(stores, key=lambda x: x[0]))
            for lane in range(lanes)
        }
        fields = [x.value for _, x in sorted(stores, key=lambda x: x[0]) if isinstance(x, Store)]
        self.replacements.update({store: [] for _, store in stores})
        into, span = self.replacements[anchor], anchor.span
        block = self.vector_bits // 2 // anchor.array.element.bits
        if len(fields) == 2 and self.crosses_slowly and lanes > block:
            first, second = _zipped_in_blocks(lanes, block)
            fields = [self.shuffle(fields[0], fields[1], x, span, into) for x in (first, second)]
            sources = {place: (first + second).index(lane) for place, lane in sources.items()}
        both = self.joined(fields, span, into)
        records = self.shuffle(
            both, both, [sources[place] for place in sorted(sources)], span, into
        )
        array = anchor.array._replace(offset=add(anchor.array.offset, min(sources) - origin))
        into.append(Store(array, anchor.indices, records, span, Lanes(ONE)))

    def transpose(self, loads: list[Member], step: Expression) -> None:
        element, lanes = loads[0][1].array.element, _lanes(loads[0][1])
        present = {distance: load for distance, load in loads if isinstance(load, Load)}
        side = min(self.vector_bits // element.bits, lanes, 16)
        for low in sorted(present):
            wanted = range(low, low + side)
            if side < 2 or not all(distance in present for distance in wanted):
                continue
            columns = [present.pop(distance) for distance in wanted]
            origin, anchor = next(member for member in loads if member[1] in columns)
            rows = [
                self.contiguous(anchor, add(multiply(step, lane), low - origin), side)
                for lane in range(lanes)
            ]
            work: list[Statement] = []
            blocks = []
            for first in range(0, lanes, side):
                work += rows[first : first + side]
                block = [row.variable for row in rows[first : first + side]]
                blocks.append(self.transposed(block, anchor.span, work))
            for position, load in enumerate(columns):
                column = self.joined([block[position] for block in blocks], load.span, work)
                work.append(Let(load.variable, column, load.span))
                self.replacements[load] = []
            self.replacements[anchor] = work

    def transposed(self, rows: list[Variable], span: Span, into: list[Statement]) -> list[Variable]:
        """Exchange one bit of the row number with the same bit of the lane number at a time."""
        side, rows = len(rows), list(rows)
        for bit in (1 << power for power in reversed(range(side.bit_length() - 1))):
            low = [side + lane - bit if lane & bit else lane for lane in range(side)]
            high = [side + lane if lane & bit else lane + bit for lane in range(side)]
            for row in (row for row in range(side) if not row & bit):
                pair = rows[row], rows[row + bit]
                rows[row], rows[row + bit] = (
                    self.shuffle(*pair, x, span, into) for x in (low, high)
                )
        return rows


def _zipped_in_blocks(lanes: int, block: int) -> tuple[list[int], list[int]]:
    """Two shuffles that pair the lanes of two vectors, and keep each lane in its block."""
    low = [
        side * lanes + start + lane
        for start in range(0, lanes, block)
        for lane in range(block // 2)
        for side in (0, 1)
    ]
    return low, [lane + block // 2 for lane in low]


def _lanes(access: Load | Store) -> int:
    return (access.variable if isinstance(access, Load) else access.value).type.lanes


def _short_stride(access: Load | Store) -> int:
    """The elements from one lane to the next if they are known and few, or else 0."""
    step = access.lanes.step if access.lanes else None
    return step.value if isinstance(step, Constant) and abs(step.value) <= LONGEST_STRIDE else 0


def _may_meet(
    first: Load | Store, second: Load | Store, places: dict[Load | Store, tuple[Hashable, int]]
) -> bool:
    """False only for different fields of the same records."""
    if first not in places or second not in places or places[first][0] != places[second][0]:
        return True
    stride = _short_stride(first)
    return not stride or (places[first][1] - places[second][1]) % stride == 0
