"""A program's own classes and their instances: named tuples, dataclasses and plain objects.

An instance is the values of its fields, and if any is assigned, a record (objects/instances.py).
A method is a helper whose first argument is that.
"""

import ast
from collections.abc import Callable, Container, Iterable
from functools import partial
from typing import Any

from kernelctl.errors import suggest
from kernelctl.frontend.context import Context, Unreachable
from kernelctl.frontend.inference.branching import branch
from kernelctl.frontend.inference.unions import is_union
from kernelctl.frontend.lowering import applying, protocols
from kernelctl.frontend.scalars.rounding import to_python
from kernelctl.frontend.source.symbols import MATCHED, Intrinsic, Namespace, UserClass
from kernelctl.frontend.values import (
    Aggregate,
    Class,
    Exported,
    Instance,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    identity_of,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Check
from kernelctl.ir.signature import Host
from kernelctl.ir.types import BOOL, C128, F64, I64
from kernelctl.lazy import dataclass

Method = Callable[..., Any]
COMPARISONS: dict[str, ast.cmpop] = {
    **{"__eq__": ast.Eq(), "__ne__": ast.NotEq(), "__lt__": ast.Lt()},
    **{"__le__": ast.LtE(), "__gt__": ast.Gt(), "__ge__": ast.GtE()},
}
_REFLECTED = {f"__r{name}__" for name in protocols.BINARY.values()}
_NOT_IMPLEMENTED = Static(Intrinsic("NotImplemented"))


def symbol_of(value: Value) -> UserClass | None:
    """The class of an instance, if the program defines it."""
    cls = value.cls if isinstance(value, Aggregate) else getattr(value, "member", None)
    return cls.symbol if isinstance(cls, Object) else None


@dataclass(frozen=True)
class Partial(Class):
    """A function, then the arguments that are bound to it: the last of them by `keywords`."""

    holds_unions = True
    keywords: tuple[str, ...] = ()
    # Where a keyword is a default, the position that overrides it.
    positions: tuple[tuple[str, int], ...] = ()

    def describe(self, instance: Aggregate) -> str:
        return describe(instance.items[0]) if instance.items else "a function"

    def method(self, context: Any, name: str) -> Method | None:
        return self._call if name == "__call__" else None

    def _call(self, context: Context, own: Instance, /, *values: Value, **given: Value) -> Value:
        count = len(own.items) - len(self.keywords)
        keywords = dict(zip(self.keywords, own.items[count:], strict=True))
        for name in (name for name, position in self.positions if position < len(values)):
            del keywords[name]
        return applying.call_value(
            context, own.items[0], [*own.items[1:count], *values], keywords | given
        )


@dataclass(frozen=True)
class Object(Class):
    """The class of an instance that has just these fields."""

    holds_unions = True
    symbol: UserClass
    fields: tuple[str, ...] = ()

    @property
    def host(self) -> Host:  # type: ignore[override]
        return self.symbol.host

    def describe(self, instance: Aggregate) -> str:
        return self.symbol.instance_name

    def member_names(self) -> Iterable[str]:
        names = *self.fields, *self.symbol.members, *self.symbol.properties
        return (name for name in dict.fromkeys(names) if name[:2] != "__" and "." not in name)

    def method(self, context: Any, name: str) -> Method | None:
        symbol = self.symbol
        if name in self.fields:
            return None
        if name in symbol.methods:
            return partial(self._reflected if name in _REFLECTED else self._call_own, name)
        if name == "__ne__" and "__eq__" in symbol.methods:
            return self._differs
        if name in COMPARISONS and (name if name != "__ne__" else "__eq__") in symbol.generated:
            return partial(self._compare_fields, name)
        if name in ("__is__", "__eq__", "__ne__") and symbol.kind in ("object", "dataclass"):
            return partial(self._compare_identities, name == "__ne__")
        of_tuples: dict[str, Method] = {"_replace": replaced, "_asdict": _as_dict}
        # Python writes both with a loop, whose meaning the class's own __iter__ would change.
        is_plain = symbol.kind == "tuple" and "__iter__" not in symbol.methods
        return of_tuples.get(name) if is_plain else None

    def _call_own(self, name: str, context: Context, /, *values: Value, **keywords: Value) -> Any:
        function = applying.symbol_value(context, self.symbol.members[name], name)
        result = applying.call_value(context, function, values, keywords)
        return None if result == _NOT_IMPLEMENTED and name.startswith("__") else result

    def _reflected(self, name: str, context: Context, own: Value, left: Value) -> Any:
        """NumPy's operator comes first, and unless the class opts out, makes an array of it."""
        is_numpys = isinstance(left, View) or (isinstance(left, Scalar) and not left.weak)
        if is_numpys and not self.symbol.outranks_numpy and context.rules.dialect.name == "python":
            if not isinstance(left, Scalar) or self.symbol.kind == "tuple":
                message = f"NumPy would make an array of {describe(own)}, and not call its {name}"
                hint = "put it on the left, or set __array_ufunc__ = None in its class"
                raise context.error(message, hint)
            element = F64 if left.element.is_float else BOOL if left.element.is_bool else I64
            element = C128 if left.element.is_complex else element
            left = to_python(context, element, left)  # as an array of objects holds it
        return self._call_own(name, context, own, left)

    def _differs(self, context: Context, own: Value, other: Value) -> Value | None:
        is_equal = self._call_own("__eq__", context, own, other)
        return is_equal and applying.negated(context, is_equal)

    def _compare_fields(self, name: str, context: Context, own: Value, other: Value) -> Any:
        """As the method that `dataclass` writes does."""
        if (theirs := symbol_of(other)) != self.symbol:
            is_decided = name in ("__eq__", "__ne__") and not (theirs and name in theirs.methods)
            return literal(name == "__ne__") if is_decided and theirs else None
        fields = self.symbol.generated["__eq__" if name == "__ne__" else name]
        sides = (Tuple(tuple([_field(context, x, y) for y in fields])) for x in (own, other))
        return applying.compare(context, COMPARISONS[name], *sides)

    def _compare_identities(self, differ: bool, context: Context, own: Any, other: Any) -> Any:
        if symbol_of(other) != self.symbol:
            theirs = symbol_of(other)
            return literal(differ) if theirs and "__eq__" not in theirs.methods else None
        ours, its = identity_of(own), identity_of(other)
        if ours and its:
            return Scalar(build.apply("not_equal" if differ else "equal", ours, its), weak=True)
        if not _records().request_record(context, self.symbol):
            message = f"cannot tell if {describe(own)} from outside the kernel is another one"
            raise context.error(message, "compare their fields")
        return Scalar(context.names.variable(BOOL), weak=True)  # this lowering is dropped

    def _is_in_record(self, context: Context, instance: Aggregate, name: str) -> bool:
        return bool(identity_of(instance)) and name in context.heap.assigned[self.host]

    def _read(self, context: Context, instance: Any, name: str) -> Value:
        from kernelctl.frontend.objects.storage import load

        read = partial(load, context, instance.items[-1], name)
        if name in self.fields:
            return read()
        is_set = _records().is_set(context, instance.items[-1], name).expression
        if name in self.symbol.members:
            return branch(context, is_set, read, partial(_of_class, context, instance, name))
        text = f"AttributeError: {self.symbol.name!r} object has no attribute {name!r}"
        context.emit(Check(is_set, context.site("raise", text, "AttributeError"), (), context.span))
        return read()

    def set_attribute(self, context: Any, instance: Aggregate, name: str, value: Value) -> None:
        symbol, value = self.symbol, _for_field(context, self.symbol, name, value)
        if setter := symbol.members.get(f"{name}.setter"):
            function = applying.symbol_value(context, setter, name)
            applying.call_value(context, function, [instance, value])
            return
        subject = f"cannot assign to the attribute {name!r} of {describe(instance)}"
        if symbol.kind == "tuple" or "__setattr__" in symbol.generated:
            change = "its _replace" if symbol.kind == "tuple" else "dataclasses.replace"
            raise context.error(subject, f"it is frozen; make a new one with {change}")
        if name in symbol.properties or name in symbol.methods or "__setattr__" in symbol.members:
            hint = "a kernel assigns only to plain fields, and to properties that have setters"
            raise context.error(subject, hint)
        if self._is_in_record(context, instance, name):
            _records().write(context, instance.items[-1], name, value, name in self.fields)
        elif _fields_of(instance).get(name) is value:
            return  # an array or a list that an operator changed in place
        elif not _records().request_record(context, symbol, name):
            hint = "pass it as an argument of its own"
            raise context.error(
                f"{subject}, which is a global or in a container from outside", hint
            )

    def attribute(self, context: Any, instance: Aggregate, name: str) -> Value | None:
        found = self._attribute(context, instance, name)
        declared = self.symbol.field_types.get(name)
        return context.rules.field(context, found, declared) if declared else found

    def _attribute(self, context: Any, instance: Aggregate, name: str) -> Value | None:
        symbol = self.symbol
        if self._is_in_record(context, instance, name):
            return self._read(context, instance, name)
        if f"{name}.cached" in symbol.members and identity_of(instance):
            message = f"{describe(instance)} changes, so a kernel cannot cache its {name!r}"
            raise context.error(message, "make it a plain property, or a field")
        if name in self.fields:
            item = instance.items[self.fields.index(name)]
            is_outer = isinstance(item, Static) and isinstance(item.symbol, Namespace)
            return applying.symbol_value(context, item.symbol, name) if is_outer else item  # type: ignore[union-attr]
        if name in symbol.properties:
            getter = applying.symbol_value(context, symbol.properties[name], name)
            return applying.call_value(context, getter, [instance])
        if name == "__class__":
            return applying.symbol_value(context, symbol, name)
        is_coming = context.heap and name in context.heap.requested.get(self.host, ())
        if is_coming and name not in symbol.members:
            raise Unreachable  # this lowering is dropped
        return _of_class(context, instance, name)

    def exported(self, context: Any, instance: Instance) -> Value | None:
        """A global instance also holds the values of the properties that the kernel reads."""
        own = {x: y for x, y in _fields_of(instance).items() if x not in self.symbol.properties}
        own |= self.assigned_values(context, instance)
        made = Instance(tuple(own.values()), Exported("object", tuple(own), None, self.host))
        if not identity_of(instance):
            return made
        return _records().with_address(context, instance.items[-1], made)

    def assigned_values(
        self, context: Context, instance: Instance, only: Container[str] | None = None
    ) -> dict[str, Value]:
        """The fields in its record, for the host. Each must be set by now, unless none ever is."""
        values = {}
        for name in context.heap.assigned[self.host] if identity_of(instance) else ():
            record: Any = instance.items[-1]
            if only is not None and name not in only:
                continue
            if record.type.is_recursive:
                message = f"{describe(instance)} that links to others cannot leave a kernel"
                raise context.error(message, "walk it in the kernel, and return lists or arrays")
            if record.type.used(name).form is None:
                continue
            if name not in self.fields and name not in self.symbol.members:
                message = f"{describe(instance)} leaves the kernel with its field {name!r} unset"
                context.limit(_records().is_set(context, record, name).expression, "value", message)
            values[name] = self._read(context, instance, name)
        return values


@dataclass(frozen=True)
class Linked(Object):
    """A named tuple that may hold others of its class, as in a tree. Those lie in its record."""

    builtin = "builtins.tuple"

    def _whole(self, context: Context, own: Value) -> Value:
        return instance_of(self.symbol, {x: _field(context, own, x) for x in self.fields})

    def method(self, context: Any, name: str) -> Method | None:
        if found := super().method(context, name):
            return found
        if name in COMPARISONS:
            return lambda x, own, other: applying.compare(
                x, COMPARISONS[name], self._whole(x, own), other
            )
        methods: dict[str, Method] = {
            "__iter__": self._whole,
            "__len__": lambda *_: literal(len(self.fields)),
            "__getitem__": lambda x, own, key: applying.subscript(x, self._whole(x, own), key),
        }
        return methods.get(name)

    def exported(self, context: Any, instance: Instance) -> Value | None:
        return instance_of(
            self.symbol, _fields_of(instance) | self.assigned_values(context, instance)
        )


def _for_field(context: Context, symbol: UserClass, name: str, value: Value) -> Value:
    if name not in symbol.field_types:
        return value
    from kernelctl.frontend.rules.numba_boundary import as_field

    return as_field(context, value, symbol.field_types[name], name)


def _records() -> Any:
    """Most classes never change, and so need not wait for these imports."""
    from kernelctl.frontend.objects import instances

    return instances


def _of_class(context: Context, instance: Any, name: str) -> Any:
    symbol = instance.cls.symbol
    found = class_attribute(context, symbol, name)
    return Instance((found, instance), Partial()) if found and name in symbol.methods else found


def class_attribute(context: Context, symbol: UserClass, name: str) -> Value | None:
    if name == "_fields" and symbol.kind == "tuple":
        return Tuple(tuple(map(Static, symbol.fields)))
    if name not in symbol.members:
        return None
    return applying.symbol_value(context, symbol.members[name], name)


def _field(context: Context, value: Any, name: str) -> Value:
    if found := value.cls.attribute(context, value, name):
        return found
    raise context.error(f"{describe(value)} has no {name!r} yet", "give the field a default")


def instance_of(symbol: UserClass, fields: dict[str, Value]) -> Aggregate:
    """The declared fields come first, and the others by name, so that equal sets of them merge."""
    names = (*(x for x in symbol.fields if x in fields), *sorted({*fields} - {*symbol.fields}))
    items, cls = tuple([fields[name] for name in names]), Object(symbol, names)
    return Tuple(items, names, cls) if symbol.kind == "tuple" else Instance(items, cls)


def _fields_of(instance: Any) -> dict[str, Value]:
    return dict(zip(instance.cls.fields, instance.items, strict=False))


def _note_nesting(context: Context, symbol: UserClass, name: str, value: Value) -> None:
    """A field that may or may not hold its own class, as in a tree, could nest without end."""

    def nests(value: Value, is_optional: bool) -> bool:
        if not isinstance(value, Aggregate):
            return False
        if is_optional and symbol_of(value) == symbol:
            return True
        return any(nests(item, is_optional or is_union(value)) for item in value.items)

    if nests(value, False):
        _records().request_record(context, symbol, name)


def new_instance(context: Context, symbol: UserClass, fields: dict[str, Value]) -> Aggregate:
    """One with an identity of its own, and so with a record if its class has them."""
    for name, value in fields.items():
        _note_nesting(context, symbol, name, value)
    if not context.heap or symbol.host not in context.heap.assigned:
        return instance_of(symbol, fields)
    record = _records().new_record(context, symbol, fields)
    made = instance_of(symbol, fields)
    if isinstance(made, Tuple):
        return Instance((*made.items, record), Linked(symbol, made.fields))
    return made.holding([*made.items, record])


def construct(context: Context, symbol: UserClass, /, *values: Value, **keywords: Value) -> Value:
    for name in {"__new__", "__setattr__"} & symbol.members.keys():
        hint = "make it outside the kernel, and pass it in"
        raise context.error(f"a kernel cannot make {symbol.instance_name}, which has {name}", hint)
    if symbol.kind != "tuple" and "__init__" in symbol.initialisers:
        return _initialised(
            context, "__init__", new_instance(context, symbol, {}), values, keywords
        )
    given = _bound(context, symbol, values, keywords)
    made = new_instance(context, symbol, {x: given.pop(x) for x in symbol.fields if x in given})
    if "__post_init__" not in symbol.initialisers or symbol.kind != "dataclass":
        return made
    return _initialised(context, "__post_init__", made, given.values(), {})


def _initialised(
    context: Context, name: str, made: Any, values: Iterable[Value], keywords: dict[str, Value]
) -> Value:
    function = applying.symbol_value(context, made.cls.symbol.initialisers[name], name)
    return applying.call_value(context, function, [made, *values], keywords)


def _bound(
    context: Context, symbol: UserClass, values: tuple[Value, ...], keywords: dict[str, Value]
) -> dict[str, Value]:
    """The value of each parameter of a generated initialiser, in their order."""
    accepted = [x.name for x in symbol.parameters if x.is_parameter]
    positional = [x.name for x in symbol.parameters if x.is_parameter and not x.keyword_only]
    name, usage = symbol.name, f"it is {symbol.name}({', '.join(accepted)})"
    if len(values) > len(positional):
        message = f"too many arguments for {name!r}: it takes {len(positional)}, not {len(values)}"
        raise context.error(message, usage)
    given = dict(zip(positional, values, strict=False))
    for keyword, value in keywords.items():
        if keyword not in accepted:
            hint = suggest(keyword, accepted) or usage
            raise context.error(f"{name!r} has no field {keyword!r}", hint)
        if keyword in given:
            raise context.error(f"{name!r} is given {keyword!r} twice", usage)
        given[keyword] = value
    for field in (x for x in symbol.parameters if x.name not in given):
        if field.default:
            default = applying.symbol_value(context, field.default[0], field.name)
            given[field.name] = (
                applying.call_value(context, default, []) if field.is_made else default
            )
        elif field.is_parameter:
            raise context.error(f"{name!r} is missing the field {field.name!r}", usage)
    fields = (x.name for x in symbol.parameters if x.name in given)
    return {name: context.fixed(given[name], name) for name in fields}


def replaced(context: Context, instance: Value, /, **changes: Value) -> Value:
    """`_replace` of a named tuple, and `dataclasses.replace`."""
    symbol = symbol_of(instance)
    if symbol is None or symbol.kind not in ("tuple", "dataclass"):
        raise context.error(
            f"replace takes a dataclass, not {describe(instance)}", "make a new one"
        )
    accepted = {x.name for x in symbol.parameters if x.is_parameter} or set(symbol.fields)
    given = {x: _field(context, instance, x) for x in symbol.fields if x in accepted} | changes
    if symbol.kind == "tuple":
        return new_instance(context, symbol, _bound(context, symbol, (), given))
    return construct(context, symbol, **given)


def _as_dict(context: Context, own: Any) -> Value:
    pairs = [Tuple((Static(x), _field(context, own, x))) for x in own.cls.fields]
    return applying.call_builtin(context, "dict", Tuple(tuple(pairs)))


def _with_field(context: Context, instance: Any, name: Value, value: Value) -> Value:
    symbol, field = instance.cls.symbol, getattr(name, "symbol", None)
    if f"{field}.setter" in symbol.members:
        instance.cls.set_attribute(context, instance, field, value)
        return instance
    if not isinstance(field, str) or field in symbol.properties:
        hint = "name a plain field, and not a property"
        raise context.error(f"cannot set this attribute of {describe(instance)}", hint)
    value = context.fixed(_for_field(context, symbol, field, value), field)
    _note_nesting(context, symbol, field, value)
    if instance.cls._is_in_record(context, instance, field):
        _records().write(context, instance.items[-1], field, value, field in instance.cls.fields)
        value = _records().IN_RECORD
    made = instance_of(symbol, _fields_of(instance) | {field: value})
    return made.holding([*made.items, *instance.items[len(instance.cls.fields) :]])


def _as_tuple(context: Context, obj: Any) -> Value:
    symbol = symbol_of(obj)
    if symbol is None or symbol.kind != "dataclass":
        raise context.error(f"astuple takes a dataclass, not {describe(obj)}", "write the tuple")
    items = [_field(context, obj, name) for name in symbol.fields]
    if any(isinstance(x, Aggregate) or hasattr(x, "root") for x in items):
        raise context.error("astuple would copy this dataclass's fields", "write the tuple")
    return Tuple(tuple(items))


@dataclass(frozen=True)
class Builtin(Class):
    """The value of an `Intrinsic`."""

    name: str

    def describe(self, instance: Aggregate) -> str:
        return f"the function {self.name!r}"

    def method(self, context: Any, name: str) -> Method | None:
        function = _INTRINSICS[self.name]
        return (lambda x, _, *a, **k: function(x, *a, **k)) if name == "__call__" else None


_INTRINSICS: dict[str, Method] = {
    "replace": replaced,
    "astuple": _as_tuple,
    "with_field": _with_field,
    "unchanged": lambda _, instance: instance,
}


@dataclass(frozen=True)
class ClassObject(Class):
    """The class of a class: an instance of this is what the class's name stands for."""

    holds_unions = True
    symbol: UserClass

    def describe(self, instance: Aggregate) -> str:
        return self.symbol.description

    def member_names(self) -> Iterable[str]:
        return (name for name in self.symbol.members if name[:2] != "__" and "." not in name)

    def method(self, context: Any, name: str) -> Method | None:
        if name == "_make" and self.symbol.kind == "tuple":
            return self._make
        if name == MATCHED:
            return self._matched
        methods: dict[str, Method] = {"__call__": self._construct, "__is__": self._is}
        return methods.get("__is__" if name == "__eq__" else name) or (
            (lambda *x: literal(not self._is(*x).known)) if name == "__ne__" else None
        )

    def attribute(self, context: Any, instance: Aggregate, name: str) -> Value | None:
        if name == "__name__":
            return Static(self.symbol.name)
        return class_attribute(context, self.symbol, name)

    def _is(self, context: Context, own: Value, other: Value) -> Any:
        return literal(own == other)

    def _construct(self, context: Context, _: Value, /, *values: Value, **keywords: Value) -> Value:
        return construct(context, self.symbol, *values, **keywords)

    def _matched(self, context: Context, _: Value, subject: Any, position: Any) -> Value:
        names = self.symbol.members.get("__match_args__", ())
        if position.known >= len(names):
            message = f"a pattern of {self.symbol.name} takes {len(names)} positions"
            raise context.error(message, "match the attributes by name")
        return _field(context, subject, names[position.known])

    def _make(self, context: Context, _: Value, iterable: Value) -> Value:
        if not isinstance(iterable, Tuple) or len(iterable.items) != len(self.symbol.fields):
            message = f"_make needs a tuple of {len(self.symbol.fields)}, not {describe(iterable)}"
            raise context.error(message, "give each field by itself")
        return new_instance(context, self.symbol, _bound(context, self.symbol, iterable.items, {}))
