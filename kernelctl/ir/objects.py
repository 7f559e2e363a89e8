"""Mutable objects in the IR: heap blocks of rows, and pointers to their fields.

    header = allocate(u8[1, 24]) {cells=1}       one row: a pointer cell, then an i64
    size = field(header, [16, 2])                16 bytes into a row, in alias class 2
    size[0] = 0

A record has one row, and a column has many. Each field is a strided array on its own pointer.
The front end numbers the fields as type-based alias analysis does: fields with different numbers
share no memory, in any function.

A field of pointers is made of cells. A cell holds the block of the pointer that is stored in it,
until it is overwritten or its own block is freed. Every cycle of blocks passes through a record
that is marked `cyclic`. Those are emptied when the kernel, or the task that made them, ends.
"""

from kernelctl.ir.nodes import Expression, Let, Operation, Statement
from kernelctl.ir.types import POINTER

CELL_BYTES = 16  # the pointer, then its block
STORED = 0  # the alias class of each array whose pointer is stored in a cell
NULL = Operation("null", POINTER, ())


def field(owner: Expression, offset: int, number: int) -> Operation:
    return Operation("field", POINTER, (owner,), (offset, number))


def class_defined(statement: Statement) -> int | None:
    """The alias class of the field whose pointer this statement defines, if it defines one."""
    if type(statement) is Let and type(value := statement.value) is Operation:
        return value.detail[1] if value.operator == "field" else None
    return None
