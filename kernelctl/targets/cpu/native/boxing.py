"""A kernel's results as Python objects. What is unusual goes to the plan's `box_results`."""

from kernelctl.targets.cpu.native import layouts
from kernelctl.targets.cpu.native.layouts import FRAME_BYTES, WORD, Record
from kernelctl.targets.cpu.native.objects import ndarray, new_reference, rows, tuple_items
from kernelctl.targets.cpu.native.watching import host
from kernelctl.targets.cpu.native.writer import (
    Local,
    RecordPointer,
    Word,
    call_address,
    choose,
    counting,
    external,
    give,
    give_if,
    load,
    routine,
    scratch,
    store,
    when,
)

_ARRAY = Record("data", "owner", "shape")  # the strides follow the shape
_WRITEABLE = 0x400
# Places in the table of NumPy's C interface, which every release keeps.
_NEW_FROM_DESCR, _SET_BASE_OBJECT = 94, 282


@routine
def _box_scalar(row: Word, bits: Word) -> None:
    """Only the value's own bytes of `bits` are set."""
    result = RecordPointer(layouts.RESULT, row)
    with when(result.kind == layouts.BOOLEAN):
        give(new_reference(choose((bits & 0xFF) != 0, result.true, result.false)))
    with when(result.type != 0):
        scalar = external("PyType_GenericAlloc", result.type, 0)
        give_if(scalar == 0)
        (scalar + layouts.OBJECT_HEADER)[0] = bits
        give(scalar)
    with when(result.kind == layouts.INTEGER):
        give(external("PyLong_FromLongLong", bits))
    with when(result.kind == layouts.LARGE_INT):
        give(external("PyLong_FromUnsignedLongLong", bits))
    give(external("PyFloat_FromDouble", bits, types=["double"]))


@routine
def _free_block(capsule: Word) -> None:
    """Arrays in a returned list may hold the block too."""
    block = external("PyCapsule_GetPointer", capsule, 0)
    store(block, load(block) - 1)
    with when(load(block) == 0):
        external("free", block)


@routine
def _new_array(row: Word, place: Word) -> None:
    """An array that owns the result's block."""
    result, made, numpy = (
        RecordPointer(layouts.RESULT, row),
        RecordPointer(_ARRAY, place),
        host().numpy_interface,
    )
    capsule = external("PyCapsule_New", made.owner, 0, _free_block.address())
    give_if(capsule == 0)
    rank, shape = result.rank, made.at("shape")
    described = new_reference(result.type), rank, shape, shape + rank * WORD, made.data, _WRITEABLE
    array = call_address(numpy[_NEW_FROM_DESCR], host().ndarray, *described, 0, returns="i64")
    with when(array == 0):
        external("Py_DecRef", capsule)
        give()
    call_address(numpy[_SET_BASE_OBJECT], array, capsule)
    give(array)


@routine
def _same_argument(plan: Word, objects: Word, row: Word, place: Word) -> None:
    """The argument that an array result is, or 0."""
    result, made, index = RecordPointer(layouts.RESULT, row), RecordPointer(_ARRAY, place), Local(0)
    size, shape = result.rank * WORD, made.at("shape")
    with rows(plan, "parameters", layouts.PARAMETER) as parameter:
        given = objects[index]
        index.set(index + 1)
        array = ndarray(given)
        alike = (parameter.kind == layouts.ARRAY) & (parameter.rank == result.rank)
        with when(alike), when((array.data == made.data) & (array.dtype == result.type)):
            differences = external("memcmp", array.shape, shape, size, returns="i32")
            differences |= external("memcmp", array.strides, shape + size, size, returns="i32")
            give_if(differences == 0, given)


@routine
def _is_usual(plan: Word, objects: Word, results: Word) -> None:
    """Gives 1 if each array result is an argument, or is alone in its block."""
    with rows(plan, "results", layouts.RESULT) as result, when(result.kind == layouts.ARRAY):
        place = results + result.offset
        owner = RecordPointer(_ARRAY, place).owner
        with when(owner == 0):
            give_if(_same_argument(plan, objects, result.address, place) == 0)
        with rows(plan, "results", layouts.RESULT) as other:
            earlier = (other.kind == layouts.ARRAY) & (other.address < result.address)
            with when(earlier & (owner != 0)):
                give_if(RecordPointer(_ARRAY, results + other.offset).owner == owner)
    give(1)


@routine
def _box_one(plan: Word, objects: Word, results: Word, row: Word) -> None:
    result = RecordPointer(layouts.RESULT, row)
    place = results + result.offset
    with when(result.kind != layouts.ARRAY):
        give(_box_scalar(row, load(place)))
    with when(RecordPointer(_ARRAY, place).owner != 0):
        give(_new_array(row, place))
    give(new_reference(_same_argument(plan, objects, row, place)))


@routine
def _box_in_python(address: Word, objects: Word, results: Word) -> None:
    plan = RecordPointer(layouts.PLAN, address)
    count, passed = plan.object_count, scratch(FRAME_BYTES)
    external("memcpy", passed, objects, count * WORD)
    passed[count] = place = external("PyLong_FromVoidPtr", results)
    give_if(place == 0)
    boxed = external("PyObject_Vectorcall", plan.box_results, passed, count + 1, 0)
    external("Py_DecRef", place)
    give(boxed)


@routine
def _box_flat(address: Word, objects: Word, results: Word) -> None:
    plan = RecordPointer(layouts.PLAN, address)
    with when(plan.box_results != 0), when(_is_usual(address, objects, results) == 0):
        give(_box_in_python(address, objects, results))
    first = address + plan.results
    with when(plan.returns_tuple == 0):
        with when(plan.steps == plan.results):
            give(new_reference(host().none))
        give(_box_one(address, objects, results, first))
    count = (plan.steps - plan.results) // layouts.RESULT.size
    boxed = external("PyTuple_New", count)
    give_if(boxed == 0)
    with counting(0, count) as index:
        item = _box_one(address, objects, results, first + index * layouts.RESULT.size)
        with when(item == 0):
            external("Py_DecRef", boxed)
            give()
        tuple_items(boxed)[index] = item
    give(boxed)


@routine
def _new_tuple(type: Word, count: Word) -> None:
    with when(type == 0):
        give(external("PyTuple_New", count))
    made = external("PyType_GenericAlloc", type, count)
    if layouts.TUPLE_ITEMS > layouts.OBJECT_HEADER + WORD:  # from Python 3.14 it caches its hash
        with when(made != 0):
            (made + layouts.OBJECT_HEADER)[1] = -1
    give(made)


@routine
def _take_step(row: Word, items: Word) -> None:
    """Makes one object of `items`, whose references it takes over."""
    step = RecordPointer(layouts.STEP, row)
    made = _new_tuple(step.type, step.count)
    with counting(0, step.count) as index:
        with when(made == 0):
            external("Py_DecRef", items[index])
        with when(made != 0):
            tuple_items(made)[index] = items[index]
    give_if((made == 0) | (step.builder == 0), made)
    items[0] = made
    built = external("PyObject_Vectorcall", step.builder, items, 1, 0)
    external("Py_DecRef", made)
    give(built)


@routine
def _build(plan: Word, flat: Word) -> None:
    """The structured result that holds the items of a tuple."""
    stack, height, taken = scratch(FRAME_BYTES), Local(0), Local(0)
    with rows(plan, "steps", layouts.STEP) as step:
        made = Local(step.constant)
        with when(step.count < 0):
            made.set(tuple_items(flat)[taken])
            taken.set(taken + 1)
        is_new = made == 0
        with when(~is_new):
            new_reference(made)
        with when(is_new):
            height.set(height - step.count)
            made.set(_take_step(step.address, stack + height * WORD))
        with when(made == 0):
            with counting(0, height) as index:
                external("Py_DecRef", stack[index])
            give()
        stack[height] = made
        height.set(height + 1)
    give(stack[0])


@routine
def box(address: Word, objects: Word, results: Word) -> None:
    """The call's value as a new reference, or 0 with an exception set."""
    plan, flat = RecordPointer(layouts.PLAN, address), _box_flat(address, objects, results)
    give_if((plan.steps == plan.end) | (flat == 0), flat)
    built = _build(address, flat)
    external("Py_DecRef", flat)
    give(built)
