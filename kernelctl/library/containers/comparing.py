"""`functools.cmp_to_key`."""

from kernelctl.library.containers.primitives import Container, wrapper
from kernelctl.library.primitives import Value


class _Compared(Container):
    noun = "key from cmp_to_key"

    def __lt__(self: Value, other: Value) -> Value:
        return self.compare(self.item, other.item) < 0

    def __gt__(self: Value, other: Value) -> Value:
        return self.compare(self.item, other.item) > 0

    def __eq__(self: Value, other: Value) -> Value:
        return self.compare(self.item, other.item) == 0


class _Comparing(Container):
    noun = "function from cmp_to_key"

    def __call__(self: Value, obj: Value) -> Value:
        return wrapper(_Compared, compare=self.compare, item=obj)


def cmp_to_key(mycmp: Value) -> Value:
    return wrapper(_Comparing, compare=mycmp)
