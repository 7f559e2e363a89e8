"""The routines that allocate heap blocks and count their holders, as LLVM text.

A block starts with three words: the count of its holders, its capacity in bytes, and its layout.
That is 0, or for a block of rows (ir/objects.py), the cells that start each row plus 2**32 times
the bytes in a row. Counts are atomic only in code that threads may run beside each other.

A record that may lie on a cycle has IN_RING in its layout, and ends with three more words: its
neighbours in the ring of all such records that its kernel or task has made, and its own address.
"""

from kernelctl.targets.llvm.writer import LlvmModule

_HEADER_BYTES = 24
_CACHE_LINE = 64
_NODE_BYTES = 24
IN_RING = 1 << 31

_HOLD = """define internal void @{name}(ptr %slot, ptr %block) nounwind {{
entry:
  %some = icmp ne ptr %block, null
  br i1 %some, label %retain, label %swap
retain:
  {retain}
  br label %swap
swap:
  %old = load ptr, ptr %slot
  store ptr %block, ptr %slot
  %held = icmp ne ptr %old, null
  br i1 %held, label %release, label %done
release:
  {release}
  %last = icmp eq i64 %count, 1
  br i1 %last, label %free, label %done
free:
  call void @{free}(ptr %old)
  br label %done
done:
  ret void
}}"""

_COUNTING = {
    "retain": """%holders = load i64, ptr %block
  %more = add i64 %holders, 1
  store i64 %more, ptr %block""",
    "release": """%count = load i64, ptr %old
  %fewer = sub i64 %count, 1
  store i64 %fewer, ptr %old""",
}
_ATOMIC_COUNTING = {
    "retain": "%holders = atomicrmw add ptr %block, i64 1 monotonic",
    "release": "%count = atomicrmw sub ptr %old, i64 1 acq_rel",
}

_UNLINK = """%before = load ptr, ptr %node
  %after.field = getelementptr ptr, ptr %node, i64 1
  %after = load ptr, ptr %after.field
  store ptr %before, ptr %after
  %onward = getelementptr ptr, ptr %before, i64 1
  store ptr %after, ptr %onward"""

# Frees a block, and those that only its cells hold. So that a long chain of them needs no stack,
# they wait in a list that is threaded through their counts.
_DROP = """define internal void @{name}(ptr %first) nounwind {{
entry:
  %waiting = alloca ptr
  store ptr null, ptr %waiting
  br label %open
open:
  %block = phi ptr [%first, %entry], [%following, %pop]
  %size.field = getelementptr i64, ptr %block, i64 1
  %size = load i64, ptr %size.field
  %layout.field = getelementptr i64, ptr %block, i64 2
  %layout = load i64, ptr %layout.field
  %cells = and i64 %layout, {cell_mask}
  %stride = lshr i64 %layout, 32
  %data = getelementptr i8, ptr %block, i64 {header}
  %plain = icmp eq i64 %cells, 0
  br i1 %plain, label %free, label %rows
rows:
  %at = phi i64 [0, %open], [%next.row, %advance]
  %row = getelementptr i8, ptr %data, i64 %at
  %inside = icmp ult i64 %at, %size
  br i1 %inside, label %cell, label %emptied
cell:
  %k = phi i64 [0, %rows], [%next, %step]
  %slot = getelementptr [2 x ptr], ptr %row, i64 %k, i64 1
  %old = load ptr, ptr %slot
  %held = icmp ne ptr %old, null
  br i1 %held, label %release, label %step
release:
  {release}
  %last = icmp eq i64 %count, 1
  br i1 %last, label %push, label %step
push:
  %top = load ptr, ptr %waiting
  store ptr %top, ptr %old
  store ptr %old, ptr %waiting
  br label %step
step:
  %next = add i64 %k, 1
  %more = icmp ult i64 %next, %cells
  br i1 %more, label %cell, label %advance
advance:
  %next.row = add i64 %at, %stride
  br label %rows
emptied:
  %mark = and i64 %layout, {in_ring}
  %cyclic = icmp ne i64 %mark, 0
  br i1 %cyclic, label %unlink, label %free
unlink:
  %node = getelementptr i8, ptr %data, i64 %size
  {unlink}
  br label %free
free:
  call void @free(ptr %block)
  %following = load ptr, ptr %waiting
  %finished = icmp eq ptr %following, null
  br i1 %finished, label %done, label %pop
pop:
  %rest = load ptr, ptr %following
  store ptr %rest, ptr %waiting
  br label %open
done:
  ret void
}}"""

_ENROL = """define internal void @kc.enrol(ptr %ring, ptr %node, ptr %block) nounwind {
  %last = load ptr, ptr %ring
  store ptr %last, ptr %node
  %next = getelementptr ptr, ptr %node, i64 1
  store ptr %ring, ptr %next
  %owner = getelementptr ptr, ptr %node, i64 2
  store ptr %block, ptr %owner
  %onward = getelementptr ptr, ptr %last, i64 1
  store ptr %node, ptr %onward
  store ptr %node, ptr %ring
  ret void
}"""

# Empties the cells of each block in a ring. Only cycles still hold those, so they are all freed.
_SWEEP = """define internal void @{name}(ptr %ring) nounwind {{
entry:
  %own = alloca ptr
  store ptr null, ptr %own
  br label %test
test:
  %node = load ptr, ptr %ring
  %finished = icmp eq ptr %node, %ring
  br i1 %finished, label %done, label %take
take:
  {unlink}
  store ptr %node, ptr %node
  store ptr %node, ptr %after.field
  %owner = getelementptr ptr, ptr %node, i64 2
  %block = load ptr, ptr %owner
  call void @{hold}(ptr %own, ptr %block)
  %layout.field = getelementptr i64, ptr %block, i64 2
  %layout = load i64, ptr %layout.field
  %cells = and i64 %layout, {cell_mask}
  %data = getelementptr i8, ptr %block, i64 {header}
  br label %cell
cell:
  %k = phi i64 [0, %take], [%next, %cell]
  %slot = getelementptr [2 x ptr], ptr %data, i64 %k, i64 1
  call void @{hold}(ptr %slot, ptr null)
  %next = add i64 %k, 1
  %more = icmp ult i64 %next, %cells
  br i1 %more, label %cell, label %test
done:
  call void @{hold}(ptr %own, ptr null)
  ret void
}}"""

# Gives the block's data, or null. From 4 MiB it asks for huge pages (MADV_HUGEPAGE is 14), as NumPy
# does, since page faults would take longer than most kernels.
_RESERVE = """define internal ptr @{name}(ptr %slot, i64 %bytes, i64 %layout) nounwind {{
entry:
  %old = load ptr, ptr %slot
  %some = icmp ne ptr %old, null
  br i1 {may_reuse}, label %examine, label %replace
examine:
  %holders = load atomic i64, ptr %old acquire, align 8
  %field = getelementptr i64, ptr %old, i64 1
  %capacity = load i64, ptr %field
  %alone = icmp eq i64 %holders, 1
  %fits = icmp ule i64 %bytes, %capacity
  %reusable = and i1 %alone, %fits
  br i1 %reusable, label %done, label %replace
replace:
  call void @{hold}(ptr %slot, ptr null)
  %sane = icmp sge i64 %bytes, 0
  br i1 %sane, label %request, label %fail
request:
  %padded = add i64 %bytes, {overhead}
  %new = call ptr @{allocator}i64 %padded)
  %given = icmp ne ptr %new, null
  br i1 %given, label %record, label %fail
record:
  store i64 1, ptr %new
  %size = getelementptr i64, ptr %new, i64 1
  store i64 %bytes, ptr %size
  %layout.field = getelementptr i64, ptr %new, i64 2
  store i64 %layout, ptr %layout.field
  store ptr %new, ptr %slot
  %large = icmp sge i64 %bytes, 4194304
  br i1 %large, label %advise, label %done
advise:
  %start = ptrtoint ptr %new to i64
  %rounded = add i64 %start, 65535
  %page = and i64 %rounded, -65536
  %pages = inttoptr i64 %page to ptr
  %length = sub i64 %bytes, 65536
  call i32 @madvise(ptr %pages, i64 %length, i32 14)
  br label %done
done:
  %block = phi ptr [%old, %examine], [%new, %record], [%new, %advise]
  %past = getelementptr i8, ptr %block, i64 {padding}
  %address = ptrtoint ptr %past to i64
  %aligned = and i64 %address, -{alignment}
  %data = inttoptr i64 %aligned to ptr
  {clear}
  ret ptr %data
fail:
  ret ptr null
}}"""

_PARTS = {"header": _HEADER_BYTES, "cell_mask": IN_RING - 1, "in_ring": IN_RING, "unlink": _UNLINK}
_MEMSET = "llvm.memset.p0.i64"

_ALTERNATE = """define internal void @kc.alternate(ptr %slot, ptr %spare) nounwind {
  %first = load ptr, ptr %slot
  %second = load ptr, ptr %spare
  store ptr %second, ptr %slot
  store ptr %first, ptr %spare
  ret void
}"""


class Routines:
    """Each method adds a routine to the module, and gives its name."""

    def __init__(self, module: LlvmModule, has_cells: bool, is_atomic: bool) -> None:
        self._module = module
        self._has_cells, self._is_atomic = has_cells, is_atomic
        self._suffix = ".atomic" * is_atomic
        self._hold = ""

    def hold(self) -> str:
        """Makes a slot a holder of a block or of nothing, and releases the block that it held."""
        if not self._hold:
            self._hold = name = f"kc.hold{self._suffix}"
            free = f"kc.drop{self._suffix}" if self._has_cells else "free"
            counting = _ATOMIC_COUNTING if self._is_atomic else _COUNTING
            self._module.add("free", "declare void @free(ptr)")
            self._module.add(name, _HOLD.format(name=name, free=free, **counting))
            if self._has_cells:
                self._module.add(free, _DROP.format(name=free, **counting, **_PARTS))
        return self._hold

    def enrol(self) -> str:
        """Adds a block to a ring, given the ring, the end of the block's data, and the block."""
        self._module.add("kc.enrol", _ENROL)
        return "kc.enrol"

    def sweep(self) -> str:
        name = f"kc.sweep{self._suffix}"
        self._module.add(name, _SWEEP.format(name=name, hold=self.hold(), **_PARTS))
        return name

    def reserve(self, cells: int | None, cyclic: bool, zeroed: bool) -> str:
        """Puts a block in a slot: the one that is there, if it fits and nothing else holds it.

        An array starts at a cache line. Rows follow the header, and their cells are empty.
        """
        kind = "array" if cells is None else "cyclic" if cyclic else "cells" if cells else "rows"
        kind = "zeros" if zeroed else kind
        name, alignment = f"kc.reserve.{kind}{self._suffix}", _CACHE_LINE if cells is None else 8
        if zeroed:
            self._module.add("calloc", "declare ptr @calloc(i64, i64)")
        else:
            self._module.add("malloc", "declare ptr @malloc(i64)")
        self._module.add("madvise", "declare i32 @madvise(ptr, i64, i32)")
        if cells:
            self._module.add(_MEMSET, f"declare void @{_MEMSET}(ptr, i8, i64, i1)")
        text = _RESERVE.format(
            name=name,
            hold=self.hold(),
            may_reuse="false" if cells or zeroed else "%some",
            allocator="calloc(i64 1, " if zeroed else "malloc(",
            padding=_HEADER_BYTES + alignment - 8,
            overhead=_HEADER_BYTES + alignment - 8 + _NODE_BYTES * cyclic,
            alignment=alignment,
            clear=f"call void @{_MEMSET}(ptr %data, i8 0, i64 %bytes, i1 false)" if cells else "",
        )
        self._module.add(name, text)
        return name

    def alternate(self) -> str:
        """Swaps two slots."""
        self._module.add("kc.alternate", _ALTERNATE)
        return "kc.alternate"
