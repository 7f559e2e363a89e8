"""The guards of frontend/source/guards.py, as the native entry runs them from a PLAN."""

from kernelctl.targets.cpu.native import layouts
from kernelctl.targets.cpu.native.layouts import OBJECT_HEADER
from kernelctl.targets.cpu.native.objects import (
    C_CONTIGUOUS,
    ndarray,
    new_reference,
    overlap,
    rows,
    tuple_items,
    type_of,
)
from kernelctl.targets.cpu.native.writer import (
    Local,
    RecordPointer,
    Word,
    choose,
    counting,
    external,
    give,
    give_if,
    load,
    routine,
    when,
)

_EQUALS = 2  # Py_EQ
# Each gives a borrowed reference, or 0.
_GETTERS = {
    layouts.CODE: "PyFunction_GetCode",
    layouts.DEFAULTS: "PyFunction_GetDefaults",
    layouts.KEYWORD_DEFAULTS: "PyFunction_GetKwDefaults",
}


@routine
def _fetch_borrowed(row: Word, owner: Word) -> None:
    guard = RecordPointer(layouts.GUARD, row)
    fetch = guard.fetch
    with when(fetch == layouts.KEY):
        give(external("PyDict_GetItemWithError", owner, guard.key))
    for kind, getter in _GETTERS.items():
        with when(fetch == kind):
            give(external(getter, owner))
    with when(fetch == layouts.ITEM):
        give(tuple_items(owner)[guard.key])
    give(owner)


@routine
def _passes(row: Word, value: Word) -> None:
    """For a value that is not the very one expected."""
    guard = RecordPointer(layouts.GUARD, row)
    give_if(value == 0)
    give_if(guard.test == layouts.ANY, 1)
    give_if(type_of(value) != guard.type)
    size, expected = guard.size, guard.expected
    with when(guard.test == layouts.LENGTH):
        give(choose(load(value + OBJECT_HEADER) == size, 1, 0))
    with when(guard.test == layouts.BYTES):
        ours, theirs = value + OBJECT_HEADER, expected + OBJECT_HEADER
        give(choose(external("memcmp", ours, theirs, size, returns="i32") == 0, 1, 0))
    with when(guard.test == layouts.COMPARE):
        give(external("PyObject_RichCompareBool", value, expected, _EQUALS, returns="i32"))
    give(1)


@routine
def _lookups_differ(plan: Word) -> None:
    with rows(plan, "lookups", layouts.LOOKUP) as lookup:
        found = external("PyDict_GetItemWithError", lookup.dictionary, lookup.key)
        give_if(found != lookup.expected, 1)
    with rows(plan, "versions", layouts.VERSION) as version:
        version.seen[0] = load(version.place)


def run_guards(address: Word, objects: Word) -> Word:
    """Gives 1 if all hold, 0 if one does not, or PYTHON_ERROR. `release` must follow."""
    plan, differences, holds = RecordPointer(layouts.PLAN, address), Local(0), Local(1)
    with rows(address, "words", layouts.WATCHED_WORD) as word:
        differences.set(differences | (load(word.place) - word.expected))
    # From Python 3.14 a dictionary has no version.
    outdated = Local(choose(plan.versions == plan.lookups, 1, 0))
    with rows(address, "versions", layouts.VERSION) as version:
        outdated.set(outdated | (load(version.place) - load(version.seen)))
    with when(outdated != 0):
        differences.set(differences | _lookups_differ(address))
    first = choose(differences == 0, plan.guards, plan.plain_guards)
    with when(first != plan.tables):
        holds.set(_run_each(address, first, objects))
    return holds


def _run_one(row: Word, objects: Word) -> None:
    """Leaves the routine unless the guard holds."""
    guard = RecordPointer(layouts.GUARD, row)
    owner, value, fetch = Local(guard.owner), Local(0), guard.fetch
    with when(guard.owner == 0):
        owner.set(objects[guard.owner_place])
    is_owned = fetch >= layouts.CELL
    with when(~is_owned):
        value.set(_fetch_borrowed(guard.address, owner))
    with when(fetch == layouts.CELL):
        value.set(external("PyCell_Get", owner))
    with when(fetch == layouts.ATTRIBUTE):
        value.set(external("PyObject_GetAttr", owner, guard.key))
    with when(fetch == layouts.SUBSCRIPT):
        value.set(external("PyObject_GetItem", owner, guard.key))
    with when(fetch == layouts.CALL):
        value.set(external("PyObject_CallOneArg", guard.key, owner))
    with when(fetch == layouts.SIZE):
        size = external("PyObject_Size", owner)
        with when(size >= 0):
            value.set(external("PyLong_FromSsize_t", size))
    # A property can raise anything, but Ctrl-C must get through.
    with when((fetch >= layouts.ATTRIBUTE) & (value == 0)):
        is_usual = external("PyErr_ExceptionMatches", guard.usual_error, returns="i32")
        give_if(is_usual == 0, layouts.PYTHON_ERROR)
        external("PyErr_Clear")
    holds = Local(1)
    with when(value != guard.expected):
        holds.set(_passes(guard.address, value))
    is_kept = guard.place >= 0
    with when(is_kept):
        objects[guard.place] = value
        with when(~is_owned):
            external("Py_IncRef", value)
    with when(is_owned & ~is_kept):
        external("Py_DecRef", value)
    give_if(holds != 1)


@routine
def _run_each(address: Word, first: Word, objects: Word) -> None:
    plan = RecordPointer(layouts.PLAN, address)
    with counting(plan.argument_count, plan.object_count) as index:
        objects[index] = 0
    with counting(address + first, address + plan.tables, layouts.GUARD.size) as row:
        guard = RecordPointer(layouts.GUARD, row)
        # Most rows only fetch a leaf of an argument, which its own row then tests.
        is_leaf = (guard.test == layouts.ANY) & (guard.owner == 0) & (guard.place >= 0)
        is_leaf &= guard.fetch == layouts.KEY
        with when(is_leaf):
            leaf = external("PyDict_GetItemWithError", objects[guard.owner_place], guard.key)
            give_if(leaf == 0)
            objects[guard.place] = new_reference(leaf)
        with when(~is_leaf):
            _run_one(row, objects)
    give(1)


@routine
def release(address: Word, objects: Word) -> None:
    """Drops what the guards kept, which until now no other thread could free."""
    plan = RecordPointer(layouts.PLAN, address)
    with counting(plan.argument_count, plan.object_count) as index:
        external("Py_DecRef", objects[index])


def compare_tables(plan: Word, objects: Word, refusal: int) -> None:
    """Gives `refusal` if an array that was compiled in has changed, or would by this call."""
    with rows(plan, "tables", layouts.TABLE) as table:
        array, rank = ndarray(table.array), table.rank
        is_alike = (array.dtype == table.dtype) & (load(array.at("rank"), "i32") == rank)
        give_if(~is_alike | ((array.flags & C_CONTIGUOUS) == 0), refusal)
        with counting(0, rank) as axis:
            give_if(array.shape[axis] != table.shape[axis], refusal)
        differs = external("memcmp", array.data, table.contents, table.size, returns="i32")
        give_if(differs != 0, refusal)
    with rows(plan, "table_pairs", layouts.TABLE_PAIR) as pair:
        give_if(overlap(objects[pair.parameter], pair.array, 0) != 0, refusal)
