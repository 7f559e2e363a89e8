"""The reference's containers by Numba's rules, which convert what is stored in them.

Compiled code takes the type from the source. These take it from the stores that have run.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from kernelctl.boundary.columns import SAMPLE
from kernelctl.language import numba_typing as typing
from kernelctl.reference.containers import TypedList
from kernelctl.reference.numba_numbers import NUMBERS, converted, element_of


def _are_alike(first: Any, second: Any) -> bool:
    return type(first) is type(second) is tuple and len(first) == len(second)


def _fitted(value: Any, sample: Any, truncates: bool = False) -> Any:
    if _are_alike(value, sample):
        return tuple(_fitted(*pair, True) for pair in zip(value, sample, strict=True))
    if not (isinstance(value, NUMBERS) and isinstance(sample, NUMBERS)):
        return value
    to = element_of(sample)
    is_refused = element_of(value).is_float and to.is_integer and not truncates
    return value if is_refused else converted(value, to)


def _joined(sample: Any, value: Any) -> Any:
    """A sample of the type that holds both."""
    if _are_alike(sample, value):
        return tuple(map(_joined, sample, value))
    if isinstance(value, NUMBERS) and isinstance(sample, NUMBERS):
        return converted(0, typing.unified(element_of(sample), element_of(value)))
    return value if sample is None else sample


def _types(value: Any) -> Any:
    if type(value) is tuple:
        return tuple(map(_types, value))
    return element_of(value) if isinstance(value, NUMBERS) else None


def as_item(items: list[Any], index: Any, value: Any) -> Any:
    """What `items[index] = value` stores. The old item often shows that nothing is lost."""
    if isinstance(index, slice) or not -len(items) <= index < len(items):
        return value
    sample = items[index]
    if _types(_joined(sample, value)) != _types(sample):
        unlike = items if type(sample) is tuple else dict(zip(map(type, items), items)).values()  # noqa: B905
        sample = reduce(_joined, unlike)
    return _fitted(value, sample, True)


class InferredList(TypedList):
    def __init__(self, items: Iterable[Any] = ()) -> None:
        items = list(items)
        self._item = reduce(_joined, items, None)
        super().__init__(None, items)

    def _cast(self, item: Any) -> Any:
        self._item = _joined(self._item, item := _fitted(item, self._item))
        return item


class FirstTypedDict(dict[Any, Any]):
    def __init__(self, pairs: Any = (), /, **named: Any) -> None:
        super().__init__(pairs, **named)
        self._key, self._value = (reduce(_joined, x, None) for x in (self, self.values()))

    def __setitem__(self, key: Any, value: Any) -> None:
        key, value = _fitted(key, self._key), _fitted(value, self._value)
        self._key, self._value = _joined(self._key, key), _joined(self._value, value)
        super().__setitem__(key, value)

    def setdefault(self, key: Any, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def update(self, other: Any = ()) -> None:  # type: ignore[override]
        for key, value in dict(other).items():
            self[key] = value

    def copy(self) -> "FirstTypedDict":
        return FirstTypedDict(self)


def _searching(method: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, key, *rest: method(self, _fitted(key, self._key), *rest)


for _name in "__getitem__", "__delitem__", "__contains__", "get", "pop":
    setattr(FirstTypedDict, _name, _searching(getattr(dict, _name)))


def display(pairs: dict[Any, Any]) -> FirstTypedDict:
    (made := FirstTypedDict()).update(pairs)
    return made


def _inferred_dict() -> FirstTypedDict:
    setattr(made := FirstTypedDict(), SAMPLE, None)
    return made


MAKERS: dict[str, Callable[..., Any]] = {
    "builtins.dict": FirstTypedDict,
    "kernelctl.Dict": _inferred_dict,
    "kernelctl.List": InferredList,
}
