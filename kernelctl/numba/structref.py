"""`experimental.structref`, a part of `numba.extending`. Defining one works, and making one not."""

from typing import Any

from kernelctl.errors import CompileError


def register(struct_type: type) -> type:
    return struct_type


def define_proxy(*_: Any) -> None:
    pass


define_boxing = define_constructor = define_attributes = define_proxy


def new(*_: Any, **__: Any) -> Any:
    raise CompileError("structref (numba.extending) is not supported", hint="use a jitclass")


class StructRefProxy:
    __new__ = new
