"""`jitclass`: a plain class whose methods are compiled, and whose fields have declared types."""

import sys
from collections.abc import Mapping
from functools import partial, partialmethod, wraps
from inspect import signature
from types import FunctionType, SimpleNamespace
from typing import Any, get_type_hints

from kernelctl.boundary.numba_values import as_value_of, type_named
from kernelctl.frontend.source.numba_objects import dialect_from
from kernelctl.language import numba_types as types
from kernelctl.language.dialects import with_dialect
from kernelctl.numba import config, structref
from kernelctl.numba.decorators import njit

sys.modules[f"{__name__}.structref"] = structref

_SHOWN_IN_PYTHON = ("__repr__", "__str__", "__format__")


def jitclass(cls_or_spec: Any = None, spec: Any = None) -> Any:
    """`spec` has each field's name and type. A field that it lacks takes its annotation's."""
    if not isinstance(cls_or_spec, type):
        return partial(jitclass, spec=spec if cls_or_spec is None else cls_or_spec)
    cls = cls_or_spec
    if config.DISABLE_JIT:
        return cls
    given = dict(spec.items() if isinstance(spec, Mapping) else spec or ())
    fields = {x: type_named(y) for x, y in get_type_hints(cls).items() if x not in given}
    fields |= {name: types.as_type(type) for name, type in given.items()}
    instance_type = types.Type(f"instance.jitclass.{cls.__name__}")
    members = {name: x for base in cls.__mro__[-2::-1] for name, x in vars(base).items()}
    body = {x: _compiled(x, y) for x, y in members.items() if x not in ("__dict__", "__weakref__")}
    body |= {
        "__qualname__": cls.__qualname__,
        # This is no function, so kernels do not take it for a method of the class.
        "__setattr__": partialmethod(_set_field, fields),
        "__kernelctl_fields__": fields,
        "__kernelctl_type__": instance_type,
        "class_type": SimpleNamespace(instance_type=instance_type, struct=fields),
    }
    return type(cls.__name__, (), body)


def _compiled(name: str, member: Any) -> Any:
    if isinstance(member, FunctionType) and name not in _SHOWN_IN_PYTHON:
        return _initialiser(member) if name == "__init__" else njit(member)
    if isinstance(member, property):
        getter, setter = (x and njit(x) for x in (member.fget, member.fset))
        return property(getter, setter, doc=member.__doc__)
    return staticmethod(njit(member.__func__)) if isinstance(member, staticmethod) else member


def _construct(cls: type, arguments: tuple[Any, ...]) -> Any:
    return cls(*arguments)


def _initialiser(function: FunctionType) -> Any:
    """On the host, an instance takes the fields of one that a kernel makes."""
    python, construct = signature(function), njit(_construct)

    @wraps(function)
    def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
        bound = python.bind(self, *args, **kwargs)
        bound.apply_defaults()
        for name, value in vars(construct(type(self), bound.args[1:])).items():
            setattr(self, name, value)

    vars(initialise)["__kernelctl_source__"] = with_dialect(function, dialect_from({}))
    return initialise


def _set_field(self: Any, fields: dict[str, types.Type], name: str, value: Any) -> None:
    if name in fields:
        value = as_value_of(fields[name], value)
    elif not isinstance(getattr(type(self), name, None), property):
        raise AttributeError(f"{type(self).__name__!r} has no field {name!r} in its spec")
    object.__setattr__(self, name, value)
