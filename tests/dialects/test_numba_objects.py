"""`typed.List`, `typed.Dict` and `jitclass`, on the host and in compiled functions."""

import numpy as np
import pytest

from kernelctl import kernel
from kernelctl import numba as nb
from kernelctl.numba import njit, types
from kernelctl.numba.experimental import jitclass
from kernelctl.numba.typed import Dict, List
from tests.support.agreement import difference
from tests.support.language import cpu_only

pytestmark = cpu_only

TENTH = float(np.float32(0.1))
INDICES = types.ListType(types.int64)


def test_host_containers_cast_and_check_their_items():
    pixels, gains = List.empty_list(types.uint8), Dict.empty(types.unicode_type, types.float32)
    pixels.extend([300, 2.9])
    gains["a"] = 0.1
    assert (pixels, gains) == ([44, 2], {"a": TENTH})
    assert nb.typeof(pixels[:1]) == types.ListType(types.uint8)
    assert nb.typeof(List([np.ones(2)])) == types.ListType(types.float64[:])
    with pytest.raises(TypeError, match="cannot cast"):
        pixels.append("text")
    with pytest.raises(TypeError, match="cannot cast"):
        gains[1] = 1.0


def test_an_empty_argument_has_its_type():
    @njit
    def fill(pixels, gains):
        pixels.append(300)
        gains[1] = 0.1
        return pixels[0], gains[1]

    for engine in fill, fill.reference:
        pixels, gains = List.empty_list(types.uint8), Dict.empty(types.int64, types.float32)
        assert engine(pixels, gains) == (44, TENTH)
        assert (pixels, gains) == ([44], {1: TENTH})


def test_a_function_makes_typed_containers():
    @njit
    def groups(keys):
        found, small, halves = Dict.empty(types.int64, INDICES), List.empty_list(nb.int8), List()
        for i, key in enumerate(keys):
            if key not in found:
                found[key] = List.empty_list(types.int64)
            found[key].append(i)
            small.append(key * 100)
            halves.append(key / 2)
        return found, small, halves

    for engine in groups, groups.reference:
        found, small, halves = engine(np.array([2, 1, 2]))
        assert (found, small, halves) == ({2: [0, 2], 1: [1]}, [-56, 100, -56], [1, 0.5, 1])
        assert nb.typeof(found) == types.DictType(types.int64, INDICES)
        assert nb.typeof(small) == types.ListType(types.int8)
        assert isinstance(halves, List)


def test_array_types_in_a_body_and_records_in_a_signature():
    record = np.dtype([("n", "u1")])

    @njit((nb.from_dtype(record)[:],))
    def rows(records):
        made = List.empty_list(types.float64[:])
        made.append(np.zeros(records[0].n + records[0].n))
        return made

    for engine in rows, rows.reference:
        assert [len(x) for x in engine(np.array([(200,)], record))] == [400]


def test_a_returned_list_holds_pythons_numbers():
    @njit
    def doubled(pixels):
        values = [pixel + pixel for pixel in pixels]
        return values, sum(values)

    assert difference(doubled(np.uint8([200, 1])), ([400, 2], 402)) is None


def test_real_typed_containers_are_understood():
    numba = pytest.importorskip("numba")
    from numba.typed import List as RealList

    @kernel
    def grow(given):
        own = RealList.empty_list(numba.uint8)
        own.append(np.int64(300))
        given.append(len(given))
        return own[0]

    given = RealList([7])
    assert grow(given) == 44
    assert list(given) == [7, 1]


@jitclass([("level", types.uint8), ("gain", types.float32), ("samples", types.float64[:])])
class Meter:
    count: int

    def __init__(self, size, gain=0.1):
        self.level, self.gain, self.count = 250, gain, 0
        self.samples = np.zeros(size)

    def add(self, value):
        self.samples[self.count] = value
        self.count += 1
        self.level += value

    @property
    def power(self):
        return self.gain * self.gain

    def __len__(self):
        return self.count


def test_a_jitclass_in_a_function():
    @njit
    def measured():
        meter = Meter(2)
        meter.add(10)
        return meter.level, meter.power, len(meter)

    expected = 4, float(np.float32(0.1) ** 2), 1
    assert difference(measured(), expected) is None
    assert difference(measured.reference(), expected) is None


def test_a_jitclass_on_the_host_keeps_to_its_spec():
    meter = Meter(2, gain=0.1)
    meter.level = 300
    assert (meter.level, meter.gain, meter.power) == (44, TENTH, float(np.float32(0.1) ** 2))
    with pytest.raises(TypeError, match="cannot cast"):
        meter.samples = np.zeros(2, np.float32)
    with pytest.raises(AttributeError, match="no field 'levle'"):
        meter.levle = 1


def test_a_method_changes_the_callers_instance():
    meter = Meter(2)
    meter.add(10)
    meter.add(0.5)
    assert (meter.level, len(meter), meter.samples.tolist()) == (4, 2, [10, 0.5])


def test_a_real_jitclass_is_understood():
    numba = pytest.importorskip("numba")

    @numba.experimental.jitclass([("level", numba.uint8)])
    class Real:
        def __init__(self, level):
            self.level = level

        def doubled(self):
            self.level += self.level
            return self.level

    @kernel
    def both(given):
        return given.doubled(), Real(300).doubled()

    given = Real(200)
    assert both(given) == (144, 88)
    assert given.level == 144


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("package", ["kernelctl.numba.typed", "numba.typed"])
def test_typed_arguments_keep_their_types(package):
    typed = pytest.importorskip(package)
    gains, counts = typed.List([np.float32(0.1)]), typed.Dict()
    counts[np.int32(1)] = np.uint8(200)

    @njit
    def change(gains, counts):
        counts[1] += 100
        counts[2] = 1000
        gains.append(0.1)
        return np.full(1, gains[0] * gains[1]), counts[1]

    assert difference(change(gains, counts), (np.float32([0.1]) ** 2, 44)) is None
    assert (list(gains), dict(counts)) == ([TENTH, TENTH], {1: 44, 2: 232})
    assert njit(lambda x: np.full(1, x[0]))(gains).dtype == np.float32


@pytest.mark.parametrize("package", ["kernelctl.numba", "numba"])
def test_a_record_type_serves_as_a_dtype(package):
    pair = np.dtype([("weight", "f4"), ("count", "i8")])
    record = pytest.importorskip(package).from_dtype(pair)

    @njit((record[:],))
    def doubled(rows):
        made = np.zeros(len(rows), dtype=record)
        for i in range(len(rows)):
            made[i].weight = rows[i].weight * 2
        return made

    result = doubled(np.ones(2, pair))
    assert (result.dtype, result.tolist()) == (pair, [(2, 0), (2, 0)])


def first_store_types_a_dict(byte):
    plain, called, shown = {}, dict(), {1: byte, 2: 300}  # noqa: C408
    plain[1] = byte
    plain[1] += 100
    called[byte] = np.float32(1)
    called[456] = 0.1
    return plain[1], plain.setdefault(2, 301), shown[2], len(called), called[712], 968 in called


def first_store_types_a_typed_list(byte):
    items = List()
    items.append(byte)
    items.append(301)
    items[0] += 100
    return items[0], items[1]


def a_list_widens_only_as_it_grows(byte):
    grown, changed, counts, pairs = [byte], [byte], [0] * 3, [(byte, 0)]
    grown.append(0.5)
    grown[0] += 100
    changed[0] += 100
    counts[1] = 2.5
    pairs[0] = (300, 2.5)
    return grown[0], grown[1], changed[0], counts[1], pairs[0]


@pytest.mark.parametrize(
    ("function", "numbas"),
    [
        (first_store_types_a_dict, (44, 45, 44, 1, TENTH, True)),
        (first_store_types_a_typed_list, (44, 45)),
        (a_list_widens_only_as_it_grows, (300, 0.5, 44, 2, (44, 2))),
    ],
)
def test_a_store_converts_to_the_type_that_is_inferred(function, numbas):
    jitted = njit(function)
    assert jitted(np.uint8(200)) == jitted.reference(np.uint8(200)) == numbas


def test_a_later_append_widens_an_earlier_assignment():
    """The reference gives 44, since it knows only the stores that have run."""

    @njit
    def grown(byte):
        items = [byte]
        items[0] += 100
        items.append(0.5)
        return items[0]

    assert grown(np.uint8(200)) == 300


def test_one_signature_of_a_helper_does_not_narrow_another():
    @njit
    def kept(x, depth):
        held = {}
        held[0] = x
        return kept(x, depth - 1) if depth else held[0]

    assert njit(lambda a, b, n: (kept(a, n), kept(b, n)))(np.uint8(200), 1000, 1) == (200, 1000)


def test_a_typed_result_is_a_plain_list_while_numbas_jit_is_disabled(monkeypatch):
    numba = pytest.importorskip("numba")
    typed = pytest.importorskip("numba.typed")

    def squares(count):
        found = typed.List.empty_list(numba.intp)
        for i in range(count):
            found.append(i * i)
        return found

    assert type(kernel(squares)(3)) is List
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert difference(kernel(squares)(3), squares(3)) is None
