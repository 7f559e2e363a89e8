"""The calling convention of IR functions: stack checks, and the chain of calls behind a fault.

A function takes a pointer to a link, then its parameters. It returns whether it was stopped, then
its results, with the heap block behind each pointer. The entry point and each task make one link:
{ their stack's limit, the kc_fault, the calling thread's record of abi.py, heap left for calls,
their ring of blocks.py }.

The link whose code claimed the fault is the trace's `holder`. Each call that it then unwinds adds
its site to the trace, and a task that ends hands the trace to the link that started it.
"""

from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.native.layouts import WORD
from kernelctl.targets.llvm.writer import LlvmFunction, Value, literal

_LIMIT, _FAULT, _TRACE, _HEAP, _RING = range(5)
_HEAP_BYTES = 1 << 30  # that running recursive calls may hold, lest endless ones use up memory
_MOST_CHARGED = 1 << 20  # to one call, so that Python's usual depth of 1,000 is always allowed
_PRINT_BYTES = 96 << 10  # of stack, since `print` goes through Python or stdio


def _field(name: str) -> str:
    return f"getelementptr i64, ptr %trace, i64 {abi.THREAD_FIELDS.index(name)}"


_FIND_TRACE = f"""%trace.field = getelementptr ptr, ptr %link, i64 {_TRACE}
  %trace = load ptr, ptr %trace.field
  %holder.field = {_field("holder")}"""

_CLAIM = f"""
define internal void @kc.claim(ptr %link, ptr %fault, i1 %first) cold noinline nounwind {{
  br i1 %first, label %take, label %done
take:
  {_FIND_TRACE}
  store atomic ptr %link, ptr %holder.field monotonic, align 8
  %fault.field = {_field("fault")}
  store ptr %fault, ptr %fault.field
  br label %done
done:
  ret void
}}"""

_HAND_OVER = f"""define internal void @kc.hand_over(ptr %link, ptr %next) nounwind {{
  {_FIND_TRACE}
  %holder = load atomic ptr, ptr %holder.field monotonic, align 8
  %ours = icmp eq ptr %holder, %link
  br i1 %ours, label %give, label %done
give:
  store atomic ptr %next, ptr %holder.field monotonic, align 8
  br label %done
done:
  ret void
}}"""

# Counts the site in its pair of words, or in the first unused pair.
_UNWIND = f"""define internal void @kc.unwind(ptr %link, i64 %site) cold noinline nounwind {{
entry:
  {_FIND_TRACE}
  %holder = load atomic ptr, ptr %holder.field monotonic, align 8
  %length.field = {_field("length")}
  %pairs = {_field("pairs")}
  %ours = icmp eq ptr %holder, %link
  br i1 %ours, label %search, label %done
search:
  %at = phi i64 [0, %entry], [%next, %compare]
  %pair = getelementptr [2 x i64], ptr %pairs, i64 %at
  %times.field = getelementptr i64, ptr %pair, i64 1
  %next = add i64 %at, 1
  %full = icmp eq i64 %at, {abi.TRACE_SITES}
  br i1 %full, label %done, label %look
look:
  %length = load i64, ptr %length.field
  %unused = icmp uge i64 %at, %length
  br i1 %unused, label %append, label %compare
compare:
  %known = load i64, ptr %pair
  %same = icmp eq i64 %known, %site
  br i1 %same, label %count, label %search
append:
  store i64 %site, ptr %pair
  store i64 0, ptr %times.field
  store i64 %next, ptr %length.field
  br label %count
count:
  %times = load i64, ptr %times.field
  %more = add i64 %times, 1
  store i64 %more, ptr %times.field
  br label %done
done:
  ret void
}}"""


class Link:
    """The link that one LLVM function uses."""

    def __init__(self, function: LlvmFunction, address: Value) -> None:
        self.function = function
        self.address = address

    @classmethod
    def new(
        cls, function: LlvmFunction, fault: Value, prints: bool, parent: Value | None
    ) -> "Link":
        """For the entry point, or for a task that the `parent` link started."""
        link = cls(function, function.slot("{ i64, ptr, ptr, i64, ptr }"))
        trace = thread = function.call("ptr", abi.THREAD)
        limit = function.load("i64", _in_record(function, thread, "limit"), WORD)
        if parent:
            trace = cls(function, parent)._read("ptr", _TRACE)
        for name in () if parent else ("holder", "length"):
            function.store(literal("i64", 0), _in_record(function, thread, name), WORD)
        limit = function.binary("add", limit, _PRINT_BYTES * prints)
        heap = cls(function, parent)._read("i64", _HEAP) if parent else literal("i64", _HEAP_BYTES)
        for position, value in enumerate((limit, fault, trace, heap)):
            function.store(value, function.advance(link.address, position, "i64"), WORD)
        return link

    def _read(self, type: str, position: int) -> Value:
        return self.function.load(type, self.function.advance(self.address, position, "i64"), WORD)

    def fault(self) -> Value:
        """Read at each use, so that it takes no register across calls."""
        return self._read("ptr", _FAULT)

    def ring(self) -> Value:
        return self._read("ptr", _RING)

    def set_ring(self, ring: Value) -> None:
        self.function.store(ring, self.function.advance(self.address, _RING, "i64"), WORD)

    def is_out_of_stack(self) -> Value:
        function = self.function
        pointer = function.convert("ptrtoint", function.call("ptr", "llvm.stacksave.p0"), "i64")
        return function.compare("icmp ult", pointer, self._read("i64", _LIMIT))

    def charge(self, held: Value, opcode: str = "sub") -> Value:
        """Count the heap that a call holds, or with "add", give it back. True if none is left."""
        cost = self.function.call("i64", "llvm.umin.i64", held, literal("i64", _MOST_CHARGED))
        left = self.function.binary(opcode, self._read("i64", _HEAP), cost)
        self.function.store(left, self.function.advance(self.address, _HEAP, "i64"), WORD)
        return self.function.compare("icmp slt", left, 0)

    def claim(self, is_first: Value) -> None:
        self._run("kc.claim", _CLAIM, self.fault(), is_first)

    def unwind(self, site: int) -> None:
        self._run("kc.unwind", _UNWIND, literal("i64", site))

    def hand_over(self, parent: Value) -> None:
        self._run("kc.hand_over", _HAND_OVER, parent)

    def _run(self, name: str, text: str, *arguments: Value) -> None:
        self.function.module.add(name, text)
        self.function.call("void", name, self.address, *arguments)


def _in_record(function: LlvmFunction, thread: Value, name: str) -> Value:
    return function.advance(thread, abi.THREAD_FIELDS.index(name), "i64")
