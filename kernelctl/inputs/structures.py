"""Arguments that are neither numbers nor arrays, and changes to their parts, as in `params.k=2`.

The example, the default or the annotation supplies the object or its class. Text then means what
suits the value that it replaces: a member's name for an enum, a function's name for a function.
"""

import copy
import dataclasses
import re
from collections.abc import Mapping, MutableMapping, MutableSequence
from enum import Enum
from functools import reduce
from operator import or_
from typing import Any, get_args

import numpy as np

from kernelctl.boundary.hosts import declared_fields
from kernelctl.boundary.leaves import KINDS, kind_of
from kernelctl.errors import ArgumentError, suggest
from kernelctl.frontend.source.declaring import written_annotations
from kernelctl.inputs.data import Data
from kernelctl.inputs.examples import Example
from kernelctl.inputs.generators import GENERATORS, Generator, generate, random_stream
from kernelctl.inputs.grammar import blaming, parse_value, spelt_type
from kernelctl.inputs.numbers import parse_scalar, shorten, whole
from kernelctl.ir.signature import Parameter, ScalarType
from kernelctl.runtime.kernel import Kernel

PLAIN: Any = object()  # the argument is a number or an array, which the grammar gives
_ABSENT: Any = object()
# Several words, which are no generator, type or file.
_PHRASE = re.compile(r"[^\W\d][^(\[/:]*\s[^(\[/:]+(?<!\.txt)(?<!\s)", re.IGNORECASE)
_GENERATOR = re.compile(r"default_rng(?:\((\d{0,40})\))?")
_STEP = re.compile(r"\.(\w+)|\[(\w+)\]")


def split_name(name: str) -> tuple[str, list[str]]:
    """`p.pair[0]` is the parameter `p`, and the steps `pair` and `0`."""
    root = re.split(r"[.\[]", name)[0]
    return root, [dotted or indexed for dotted, indexed in _STEP.findall(name[len(root) :])]


def _parts(value: Any) -> dict[Any, Any]:
    """The items of a tuple, a list, a dict or an object. Anything else has none."""
    if type(value) is list:
        return dict(enumerate(value))
    if type(value) is dict:
        return value
    kind = kind_of(value)
    parts = KINDS[kind].take_apart("", value) if kind in ("tuple", "object") else None
    return dict(parts.items) if parts else {}


def _holding(value: Any, parts: Mapping[Any, Any]) -> Any:
    """A copy with these items, made without running any of the program's code."""
    if isinstance(value, tuple | list):
        items = list(parts.values())
        return items if isinstance(value, list) else tuple.__new__(type(value), items)
    if type(value) is dict:
        return dict(parts)
    made = copy.copy(value)
    for name, item in parts.items():
        object.__setattr__(made, name, item)
    return made


def arrays_in(path: str, value: Any) -> dict[str, np.ndarray]:
    """By their paths as leaves."""
    found: dict[str, np.ndarray] = {}

    def note(path: str, array: np.ndarray) -> np.ndarray:
        return found.setdefault(path, array)

    _with_arrays(path, value, note, ())
    return found


def with_arrays(path: str, value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """A copy that a kernel may change, which holds `arrays` at their paths."""
    return _with_arrays(path, value, lambda path, array: arrays.get(path, array), ())


def _with_arrays(path: str, value: Any, change: Any, outer: tuple[int, ...]) -> Any:
    if isinstance(value, np.ndarray):
        return change(path, value)
    if kind_of(value) == "generator":
        return copy.deepcopy(value)
    if isinstance(value, MutableMapping | set | MutableSequence) and type(value) is not list:
        return copy.deepcopy(value)
    if id(value) in outer or not (parts := _parts(value)):
        return [] if type(value) is list and not value else value
    outer = (*outer, id(value))
    items = {x: _with_arrays(f"{path}[{x}]", y, change, outer) for x, y in parts.items()}
    return _holding(value, items)


def _is_array_literal(value: Any) -> bool:
    if type(value) in (list, tuple, range):
        return all(map(_is_array_literal, value))
    return isinstance(value, int | float | complex | np.number) and not isinstance(value, Enum)


def _is_word(text: str) -> bool:
    """Whether it can only be a string, and is not a slip for something of the grammar."""
    is_other = parse_scalar(text) is not None or spelt_type(text) or text in GENERATORS
    return text.isidentifier() and not (is_other or suggest(text, GENERATORS))


class Objects:
    """Reads the structured arguments of one kernel."""

    def __init__(self, kernel: Kernel, given: Mapping[str, Any], seed: int) -> None:
        self._given, self._seed = given, seed
        function = getattr(kernel, "__wrapped__", None)
        self._scope: dict[str, Any] = getattr(function, "__globals__", {})
        self._hints = written_annotations(function) if self._scope else {}

    def argument(self, parameter: Parameter, example: Example) -> Any:
        """Its value, or PLAIN. `example` is read only if it has a say."""
        name = parameter.name
        changes = {x: y for x, y in self._given.items() if x != name and split_name(x)[0] == name}
        value = self._whole(parameter, example, bool(changes))
        is_absent = value is PLAIN and not (
            parameter.type or parameter.has_default or name in self._given
        )
        if is_absent and self._hint(name) is np.random.Generator and name not in example.entries:
            return random_stream(self._seed, name)
        is_made = is_absent and _fields_of(self._hint(name)) and name not in example.entries
        if is_made or (changes and (value is PLAIN or value is None)):
            value = self._constructed(parameter, changes)
        for target, text in changes.items():
            with blaming(target):
                value = self._changed(value, split_name(target)[1], target, text)
        return value

    def records(self, name: str, data: Data, example: Example) -> np.ndarray:
        """A file's structured array, as a `np.recarray` if the annotation or the example is one."""
        array = data.read(data.dtype, False)
        has_attributes = np.recarray in (self._hint(name), type(example.entries.get(name)))
        return array.view(np.recarray) if has_attributes else array

    def _whole(self, parameter: Parameter, example: Example, has_changes: bool) -> Any:
        name, given = parameter.name, self._given.get(parameter.name, _ABSENT)
        is_open = parameter.type is None
        if not (is_open or parameter.takes_none):
            return PLAIN
        if given is None or (isinstance(given, str) and given in ("none", "None")):
            return None
        if is_open and list in (self._hint(name), type(parameter.default)):
            return self._list(parameter, given, example)
        if given is not _ABSENT and not (is_open and isinstance(given, str) and _may_be(given)):
            return PLAIN if not is_open or _is_plain(given) or isinstance(given, str) else given
        default = parameter.default if parameter.has_default else _ABSENT
        value, is_example = example.entries.get(name, default), name in example.entries
        with blaming(name):
            if is_example and isinstance(value, str) and is_open:
                value = self._from_text(name, value, default)
            elif is_example and _is_array_literal(value):
                keeps = has_changes or isinstance(default, tuple) or self._hint(name) is tuple
                value = value if keeps and isinstance(value, tuple) else PLAIN
            if given is not _ABSENT:
                return self._from_text(name, given, value)
        if value is None or (is_open and isinstance(value, str | tuple)):
            return value
        return value if is_open and not _is_plain(value) else PLAIN

    def _list(self, parameter: Parameter, given: Any, example: Example) -> Any:
        """For a parameter that takes a list, where any other takes the same values as an array."""
        name, default = parameter.name, parameter.default if parameter.has_default else PLAIN
        value = example.entries.get(name, default) if given is _ABSENT else given
        with blaming(name):
            return self._part(name, value, []) if isinstance(value, str) else value

    def _hint(self, name: str) -> Any:
        """The class that a parameter's annotation names, if any."""
        hint = self._hints.get(name)
        if isinstance(hint, str):
            first = re.split(r"[|\[]", hint.removeprefix("Optional["))[0].strip(" ]")
            built_in = {"str": str, "tuple": tuple, "list": list}.get(first.lower())
            return built_in or self._look_up(first)
        origin = getattr(hint, "__origin__", hint)
        return next((x for x in (origin, *get_args(hint)) if isinstance(x, type)), None)

    def _look_up(self, dotted: str) -> Any:
        first, *rest = dotted.split(".")
        if any(part.startswith("_") for part in rest):
            return None
        return reduce(lambda x, name: getattr(x, name, None), rest, self._scope.get(first))

    def _from_text(self, name: str, text: str, like: Any) -> Any:
        """What text means in the place of `like`, or PLAIN."""
        hint = self._hint(name)
        cls = type(like) if like is not None and kind_of(like) and like is not _ABSENT else hint
        if text in ("none", "None"):
            return None
        if made := _GENERATOR.fullmatch(text):
            return (
                np.random.default_rng(int(made[1])) if made[1] else random_stream(self._seed, name)
            )
        if isinstance(cls, type) and issubclass(cls, Enum):
            return _member(cls, text)
        if kind_of(like) == "0-D" and parse_scalar(text) is not None:
            return np.array(self._part(name, text, like[()]))
        if text[:1] in "('\"" and text:
            return _literal(text)
        if isinstance(like, str | bytes) or cls is str:
            return text.encode() if isinstance(like, bytes) else text
        if kind_of(like) in ("function", "constant", "partial"):
            return self._named(text, isinstance(like, type | np.dtype) or hasattr(like, "element"))
        if _is_word(text.replace(".", "_")) and callable(found := self._look_up(text)):
            return found
        is_text = _is_word(text) or (_PHRASE.fullmatch(text) and _may_be(text))
        return text if is_text and (like is None or like is _ABSENT) else PLAIN

    def _named(self, text: str, is_type: bool) -> Any:
        if is_type and isinstance(spelt := spelt_type(text), ScalarType):
            return spelt.element.dtype.type
        if not callable(found := self._look_up(text)):
            hint = suggest(text, [x for x, value in self._scope.items() if callable(value)])
            raise ArgumentError(f"the kernel's file has no function {shorten(text)}", hint=hint)
        return found

    def _constructed(self, parameter: Parameter, changes: dict[str, Any]) -> Any:
        """From the annotation's class, with those of `changes` that name its fields."""
        cls, name = self._hint(parameter.name), parameter.name
        if not (fields := _fields_of(cls)):
            raise ArgumentError(
                f"{next(iter(changes))} is a part of {name}, whose class nothing gives",
                hint="give the kernel an example, a default or an annotation with that class",
            )
        values = {}
        for target in list(changes):
            with blaming(target):
                first, *rest = split_name(target)[1]
                _require_part(first, fields, cls.__name__)
                if not rest:
                    values[first] = self._part(target, changes.pop(target), _like_field(cls, first))
        with blaming(name):
            return _made(cls, **values)

    def _changed(self, value: Any, steps: list[str], target: str, text: Any) -> Any:
        if not steps:
            return self._part(target, text, value)
        parts = _parts(value)
        keys = {str(key): key for key in parts}
        if isinstance(value, tuple):
            keys = {str(position): key for position, key in enumerate(parts)} | keys
        _require_part(steps[0], [*keys], type(value).__name__)
        key = keys[steps[0]]
        new = self._changed(parts[key], steps[1:], target, text)
        fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        if any(field.name == key and field.init for field in fields):
            return _made(dataclasses.replace, value, **{key: new})  # which derives the others anew
        return _holding(value, parts | {key: new})

    def _part(self, target: str, text: Any, like: Any) -> Any:
        """A number keeps the type of the one that it replaces, and an array its dtype."""
        value = self._from_text(target, text, like) if isinstance(text, str) else PLAIN
        if value is not PLAIN:
            return value
        value = parse_value(target, text)
        is_array = isinstance(like, np.ndarray)
        if isinstance(value, Data):
            array = np.array(value.read(like.dtype if is_array else value.dtype, False))
            array = array.ravel() if value.table and 1 in value.shape else array
            return array.tolist() if type(like) is list else array
        if isinstance(value, Generator) and is_array:
            return generate(
                value, like.shape, like.dtype, {}, lambda: random_stream(self._seed, target)
            )
        if type(like) is list:
            raise ArgumentError("this takes a list or a file")
        if is_array or not isinstance(value, int | float | complex | np.generic):
            wanted = "a list, a file or a generator" if is_array else "a number, a list or a file"
            raise ArgumentError(f"this takes {wanted}")
        if isinstance(like, float | np.floating):
            if isinstance(value, complex | np.complexfloating):
                raise ArgumentError(f"this takes a real number, not {value}")
            return type(like)(value)
        if isinstance(like, complex | np.complexfloating):
            return type(like)(value)
        if isinstance(like, int | np.integer | np.bool_):
            if not isinstance(value := whole(value), int):
                raise ArgumentError(f"this takes an integer, not {value}")
            return _made(type(like), value)
        return value


def _fields_of(cls: Any) -> Any:
    return isinstance(cls, type) and declared_fields(cls)


def _is_plain(value: Any) -> bool:
    return value is PLAIN or value is _ABSENT or _is_array_literal(value) or not kind_of(value)


def _may_be(text: str) -> bool:
    """Whether the text could stand for an object, so that the example must be asked."""
    return not (text.startswith("[") or re.search(r"\.(np[yz]|csv|tsv|dat)\b", text.lower()))


def _like_field(cls: Any, name: str) -> Any:
    """A value of the kind that a field holds, by its default or else its annotation."""
    defaults = getattr(cls, "_field_defaults", None)
    default = defaults.get(name) if defaults is not None else vars(cls).get(name)
    if default is not None and not hasattr(type(default), "__get__"):
        return default
    hint: Any = getattr(cls, "__annotations__", {}).get(name)
    if isinstance(hint, type) and issubclass(hint, Enum):
        return next(iter(hint))
    written = str(getattr(hint, "__name__", hint))
    return {"float": 0.0, "int": 0, "bool": False, "complex": 0j, "str": ""}.get(written)


def _made(make: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return make(*args, **kwargs)
    except Exception as error:
        raise ArgumentError(f"{type(error).__name__}: {error}") from error


def _require_part(step: str, known: Any, owner: str) -> None:
    if step not in known:
        hint = suggest(step, known) or f"its parts are {', '.join(known) or 'none'}"
        raise ArgumentError(f"this {owner} has no part {step!r}", hint=hint)


def _member(cls: Any, text: str) -> Any:
    """By name, in any case, or by value. Flags join with `|`."""
    members = {name.lower(): member for name, member in cls.__members__.items()}
    members = {str(x.value).lower(): x for x in members.values()} | members
    words = [word.strip().removeprefix(f"{cls.__name__}.") for word in text.split("|")]
    found = [cls.__members__.get(word, members.get(word.lower())) for word in words]
    if any(x is None for x in found) or (len(found) > 1 and not hasattr(cls, "__or__")):
        hint = f"its members are {', '.join(cls.__members__)}"
        raise ArgumentError(f"{cls.__name__} has no member {shorten(text)}", hint=hint)
    return _made(reduce, or_, found)


def _literal(text: str) -> Any:
    """A quoted string, or a flat tuple of numbers and words."""
    if len(text) > 1 and text[0] == text[-1]:
        return text[1:-1]
    words = [word.strip() for word in text[1:-1].rstrip(", ").split(",") if text[1:-1].strip()]
    if text[0] + text[-1] != "()" or not all(re.fullmatch(r"[\w.+-]+", word) for word in words):
        hint = "write a tuple as (1, 2.5), and a string as 'text'"
        raise ArgumentError(f"cannot understand {shorten(text)}", hint=hint)
    numbers = zip(map(parse_scalar, words), words, strict=True)
    return tuple([None if y.lower() == "none" else y if x is None else x for x, y in numbers])
