"""Lists and dicts of a stated type, as Numba's are. Each number is cast to that of a sample."""

from kernelctl.library.containers.dicts import Dict
from kernelctl.library.containers.lists import List, make_list
from kernelctl.library.containers.primitives import cast_like, sample_for
from kernelctl.library.objects import admit, as_first
from kernelctl.library.primitives import Value

_new_list, _append, _set_item = List.__init__, List.append, List.__setitem__
_new_dict, _put, _find, _locate = Dict.__init__, Dict._put, Dict._find, Dict._locate


class TypedList(List):
    is_typed = True

    def __init__(self: Value, sample: Value) -> None:
        _new_list(self)
        self.sample = sample
        admit(self.items, sample)

    def append(self: Value, x: Value, /) -> None:
        _append(self, cast_like(x, self.sample))

    def __setitem__(self: Value, index: Value, x: Value) -> None:
        if isinstance(index, slice):
            self._assign_slice(index, make_list(x))
        else:
            _set_item(self, index, cast_like(x, self.sample))

    def _picked(self: Value, start: Value, step: Value, count: Value) -> Value:
        result = TypedList(self.sample)
        for k in range(count):
            _append(result, self.items[start + k * step])
        return result


class TypedDict(Dict):
    is_typed = True

    def __init__(self: Value, key: Value, value: Value) -> None:
        _new_dict(self)
        self.sample = key, value
        admit(self.entry_keys, key)
        admit(self.entry_values, value)

    def _put(self: Value, key: Value, value: Value, replaces: Value) -> Value:
        key, value = cast_like((key, value), self.sample)
        return _put(self, key, value, replaces)

    def _find(self: Value, key: Value) -> Value:
        return _find(self, cast_like(key, self.sample[0]))

    def _locate(self: Value, key: Value) -> Value:
        return _locate(self, cast_like(key, self.sample[0]))

    def copy(self: Value) -> Value:
        result = TypedDict(*self.sample)
        result.update(self)
        return result


class InferredList(List):
    """`List()`: its first store gives the type, and for the host its first item does."""

    is_numbas = True

    def append(self: Value, x: Value, /) -> None:
        _append(self, as_first(self.items, x, True))

    def __setitem__(self: Value, index: Value, x: Value) -> None:
        if isinstance(index, slice):
            self._assign_slice(index, make_list(x))
        else:
            _set_item(self, index, as_first(self.items, x, False))


class FirstTypedDict(Dict):
    """`{}` by Numba's rules: its first store gives the types."""

    def _put(self: Value, key: Value, value: Value, replaces: Value) -> Value:
        key = as_first(self.entry_keys, key, True)
        return _put(self, key, as_first(self.entry_values, value, True), replaces)

    def _find(self: Value, key: Value) -> Value:
        return _find(self, as_first(self.entry_keys, key, False))

    def _locate(self: Value, key: Value) -> Value:
        return _locate(self, as_first(self.entry_keys, key, False))

    def copy(self: Value) -> Value:
        return first_typed_dict(self)


class InferredDict(FirstTypedDict):
    """`Dict()`, which is typed for the host too."""

    is_numbas = True


def first_typed_dict(iterable: Value = (), /) -> Value:
    made = FirstTypedDict()
    made.update(iterable)
    return made


def inferred_list(items: Value = None, /) -> Value:
    made = InferredList()
    if items is not None:
        made.extend(items)
    return made


def inferred_dict() -> Value:
    return InferredDict()


def empty_list(item_type: Value, allocated: Value = 0) -> Value:
    sample = sample_for(item_type)
    if sample is None:
        return InferredList()
    return TypedList(sample)


def empty_dict(key_type: Value, value_type: Value, n_keys: Value = 0) -> Value:
    key, value = sample_for(key_type), sample_for(value_type)
    if key is None or value is None:
        return InferredDict()
    return TypedDict(key, value)
