"""The METH_FASTCALL function through which Python calls every kernel, following its PLAN.

Being driven by tables, it costs a kernel no compile time. It reports no mistake itself: whatever
it does not accept goes to the plan's fallback.
"""

from kernelctl.ir.signature import MAX_DIMENSION
from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.native import layouts
from kernelctl.targets.cpu.native.boxing import box
from kernelctl.targets.cpu.native.guarding import compare_tables, release, run_guards
from kernelctl.targets.cpu.native.layouts import FRAME_BYTES, MAX_ENTRY_SLOTS, WORD
from kernelctl.targets.cpu.native.objects import (
    accept_array,
    convert_scalar,
    ndarray,
    new_reference,
    overlap,
    rows,
    tuple_items,
    type_of,
)
from kernelctl.targets.cpu.native.watching import call_watched, host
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
    greatest,
    leave_if,
    load,
    public,
    routine,
    scratch,
    string,
    when,
)

_REFUSED = -1


@routine
def _arrange(address: Word, given: Word, count: Word, keywords: Word, objects: Word) -> None:
    """Puts positional arguments, keywords and defaults in parameter order. Gives 1 if they fit."""
    plan = RecordPointer(layouts.PLAN, address)
    give_if(count > plan.positional_count)
    unmatched = Local(0)
    with when(keywords != 0):
        unmatched.set(load(keywords + layouts.OBJECT_HEADER))
    keyword_count = unmatched + 0
    with counting(0, plan.parameter_count) as index:
        parameter = RecordPointer(
            layouts.PARAMETER, address + plan.parameters + index * layouts.PARAMETER.size
        )
        found = Local(parameter.default)
        with when(index < count):
            found.set(given[index])
        # The names in a call are interned, unless they come from a dictionary made at run time.
        with counting(0, keyword_count) as position:
            leave_if(index < count)
            with when(tuple_items(keywords)[position] == parameter.name):
                found.set(given[count + position])
                unmatched.set(unmatched - 1)
        give_if(found == 0)
        objects[index] = found
    give_if(unmatched == 0, 1)


@routine
def _flatten(row: Word, value: Word, objects: Word) -> None:
    """Gives 1 for None or a tuple as planned, having put its items where later rows check them."""
    parameter = RecordPointer(layouts.PARAMETER, row)
    give_if(type_of(value) != parameter.exact_type)
    give_if(parameter.kind == layouts.NONE, 1)
    length, first = parameter.length, parameter.first_item
    give_if(load(value + layouts.OBJECT_HEADER) != length)
    with counting(0, length) as index:
        objects[first + index] = tuple_items(value)[index]  # borrowed: a tuple cannot change
    give(1)


def _unpack(plan: Word, objects: Word, arguments: Word, values: Word) -> None:
    index = Local(0)
    with rows(plan, "parameters", layouts.PARAMETER) as parameter:
        given, slot = objects[index], parameter.slot
        index.set(index + 1)
        is_array = parameter.kind == layouts.ARRAY
        with when(is_array):
            give_if(accept_array(parameter.address, given) == 0, _REFUSED)
            arguments[slot] = ndarray(given).data
        is_complex = parameter.kind == layouts.COMPLEX
        with when(is_complex):
            type = type_of(given)
            give_if((type != parameter.own_type) & (type != parameter.python_type), _REFUSED)
            arguments[slot] = given + layouts.OBJECT_HEADER
        with when(~is_array & ~is_complex):
            arguments[slot] = place = values + slot * WORD
            with when(convert_scalar(parameter.address, given, place) == 0):
                give_if(_flatten(parameter.address, given, objects) == 0, _REFUSED)
            give_if((parameter.is_constant != 0) & (place[0] != parameter.constant), _REFUSED)


def _solve(plan: Word, objects: Word, arguments: Word, values: Word) -> Word:
    """Gives the largest dimension."""
    largest = Local(0)
    values[MAX_ENTRY_SLOTS] = 0  # the slot of an absent term
    with rows(plan, "equations", layouts.EQUATION) as equation:
        extent = ndarray(objects[equation.parameter]).shape[equation.axis]
        rest = extent - equation.constant - equation.other_factor * values[equation.other]
        factor, slot = equation.factor, equation.dimension
        with when(equation.solves != 0):
            values[slot] = rest
            with when(factor != 1):
                values[slot] = rest // factor
            size = values[slot]
            give_if((size < equation.low) | (size > equation.high), _REFUSED)
            arguments[slot] = values + slot * WORD
            largest.set(greatest(size, largest))
        give_if((factor * values[slot] != rest) | (extent > MAX_DIMENSION), _REFUSED)
    return largest


@routine
def _bind(plan: Word, objects: Word, arguments: Word, values: Word) -> None:
    """Fills in the kernel's inputs. Gives the largest dimension, or _REFUSED."""
    _unpack(plan, objects, arguments, values)
    largest = _solve(plan, objects, arguments, values)
    with rows(plan, "strides", layouts.STRIDE) as stride:
        arguments[stride.slot] = place = values + stride.slot * WORD
        place[0] = ndarray(objects[stride.parameter]).strides[stride.axis] // stride.unit
    with rows(plan, "pairs", layouts.PAIR) as pair:
        clash = overlap(objects[pair.first], objects[pair.second], pair.may_be_identical)
        give_if(clash != 0, _REFUSED)
    compare_tables(plan, objects, _REFUSED)
    give(largest)


@routine
def _ask(address: Word, function: Word, objects: Word, last: Word) -> None:
    """Calls Python with the call's objects and one more, whose reference it takes over."""
    count, passed = RecordPointer(layouts.PLAN, address).object_count, scratch(FRAME_BYTES)
    external("memcpy", passed, objects, count * WORD)
    passed[count] = last
    answer = external("PyObject_Vectorcall", function, passed, count + 1, 0)
    external("Py_DecRef", last)
    give(answer)


@routine
def _call(address: Word, objects: Word) -> None:
    """Gives the call's value, 0 with an exception set, or _REFUSED."""
    plan = RecordPointer(layouts.PLAN, address)
    arguments, values, results = (scratch(FRAME_BYTES) for _ in range(3))
    largest = _bind(address, objects, arguments, values)
    give_if(largest == _REFUSED, _REFUSED)
    with when(plan.admit != 0):
        answer = _ask(address, plan.admit, objects, new_reference(host().none))
        give_if(answer == 0)
        external("Py_DecRef", answer)
        give_if(answer == host().none, _REFUSED)
    with rows(address, "results", layouts.RESULT) as result:
        arguments[result.slot] = results + result.offset
    watch, code, brief = scratch(layouts.WATCH.size), Local(abi.OK), largest <= plan.brief_limit
    with when(brief):
        code.set(call_address(plan.function, arguments, watch, returns="i32"))
    with when(~brief):
        code.set(call_watched(plan.function, arguments, watch))
    with when(code == abi.OK):
        boxed = box(address, objects, results)
        give_if((plan.finish == 0) | (boxed == 0), boxed)
        give(_ask(address, plan.finish, objects, boxed))
    give_if(code == layouts.PYTHON_ERROR)
    give(external("PyObject_CallFunction", plan.raise_fault, string("LL"), code, watch, fixed=2))


@public("kc_entry", "ptr ptr i64 ptr", "ptr")
def entry(bound: Word, given: Word, count: Word, keywords: Word) -> None:
    """`bound` is a tuple of the plan's bytes and of the objects that they point to."""
    address = tuple_items(bound)[0] + layouts.BYTES_DATA
    plan, arranged = RecordPointer(layouts.PLAN, address), scratch(FRAME_BYTES)
    plain = (keywords == 0) & (count == plan.parameter_count) & (count == plan.positional_count)
    keeps = plan.object_count != plan.parameter_count
    objects, fits, result = choose(plain & ~keeps, given, arranged), Local(1), Local(_REFUSED)
    with when(~plain):
        fits.set(_arrange(address, given, count, keywords, arranged))
    with when(plain & keeps):
        external("memcpy", arranged, given, count * WORD)
    with when(fits != 0):
        holds = run_guards(address, objects)
        with when(holds == 1):
            result.set(_call(address, objects))
        with when(holds == layouts.PYTHON_ERROR):
            result.set(0)
        with when(keeps):
            release(address, objects)
    with when(result == _REFUSED):
        give(external("PyObject_Vectorcall", plan.fallback, given, count, keywords))
    give(result)
