"""Real Numba's jitclasses, which kernels take as plain classes with the same spec and methods."""

from functools import lru_cache
from typing import Any

from kernelctl.boundary.hosts import host_of
from kernelctl.boundary.kinds import Parts
from kernelctl.language.dialects import Dialect, with_dialect

_RULES = Dialect("numba", "python", parallel=False)


@lru_cache(maxsize=256)
def plain_class(class_type: Any) -> type:
    """The class for the `class_type` of a jitclass."""
    from kernelctl.language.numba_types import as_type

    def marked(dispatcher: Any) -> Any:
        return dispatcher and with_dialect(dispatcher.py_func, _RULES)

    body = {name: marked(x) for name, x in class_type.jit_methods.items()}
    body |= {name: staticmethod(marked(x)) for name, x in class_type.jit_static_methods.items()}
    for name, accessors in class_type.jit_props.items():
        body[name] = property(marked(accessors.get("get")), marked(accessors.get("set")))
    body["__kernelctl_fields__"] = {name: as_type(x) for name, x in class_type.struct.items()}
    body["__module__"] = body["__init__"].__module__ if "__init__" in body else __name__
    return type(class_type.class_name, (), body)


def is_real_instance(cls: type) -> bool:
    return cls.__module__ == "numba.experimental.jitclass.boxing"


def parts_of(instance: Any) -> Parts:
    """The fields of its spec."""
    class_type = instance._numba_type_.class_type
    items = {name: getattr(instance, name) for name in class_type.struct}
    return Parts(items, None, host_of(plain_class(class_type)))
