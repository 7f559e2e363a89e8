"""The compute kernels of a Perfetto trace, whoever wrote it, with their launches."""

import gzip
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from kernelctl.bench.tracing import ARGUMENT_NAMES_FIELD, KERNELS_FIELD, perfetto_messages
from kernelctl.errors import ArgumentError
from kernelctl.report.demangling import demangle

_GZIP_MAGIC = b"\x1f\x8b"


class _Kernel:
    def __init__(self, entrypoint: str, demangled_name: str, arch: str, args: dict[str, Any]):
        self.facts = {
            "entrypoint": entrypoint,
            "demangled_name": demangled_name or demangle(entrypoint),
            "arch": arch,
            "resources": args,
        }
        self.numbers: list[int] = []
        self.durations: list[int] = []
        self.shapes: dict[str, dict[str, Any]] = {}  # each distinct launch, by its repr

    def describe(self) -> dict[str, Any]:
        times = self.durations
        return {
            "iid": self.numbers[0] if self.numbers else None,
            "name": self.facts["entrypoint"],
            **self.facts,
            "launches": len(times),
            "total_ns": sum(times),
            "median_ns": median(times) if times else None,
            "min_ns": min(times, default=None),
            "max_ns": max(times, default=None),
            "configurations": list(self.shapes.values()),
        }


class _Interned:
    """What the numbers in one sequence of packets stand for."""

    def __init__(self) -> None:
        self.kernels: dict[int, _Kernel] = {}
        self.argument_names: dict[int, str] = {}
        self.strings: dict[int, str] = {}
        self.event_names: dict[int, str] = {}
        self.compute_stages: dict[int, str] = {}


def read_trace(path: Path) -> list[dict[str, Any]]:
    """A description of each kernel, in order of appearance."""
    reader = _Reader()
    from google.protobuf.message import DecodeError

    data = path.read_bytes()
    if not data:
        raise ArgumentError(f"{path} is empty")
    try:
        for packet in reader.packets(gzip.decompress(data) if data[:2] == _GZIP_MAGIC else data):
            reader.read(packet)
    except (DecodeError, zlib.error, EOFError, gzip.BadGzipFile) as error:
        message = f"{path} is not a Perfetto trace, or is damaged or cut short ({error})"
        raise ArgumentError(message) from None
    return [kernel.describe() for kernel in reader.kernels.values()]


class _Reader:
    def __init__(self) -> None:
        self.messages = perfetto_messages()
        self.kernels: dict[str, _Kernel] = {}  # several sequences may intern the same one
        self._sequences: dict[int, _Interned] = defaultdict(_Interned)

    def packets(self, data: bytes) -> Iterator[Any]:
        for packet in self.messages.Trace.FromString(data).packet:
            if packet.compressed_packets:
                inner = zlib.decompress(packet.compressed_packets)
                yield from self.messages.Trace.FromString(inner).packet
            elif getattr(packet, "zstd_compressed_packets", b""):
                hint = "record it with deflate, or with no compression"
                raise ArgumentError("the trace's packets are compressed with zstd", hint=hint)
            else:
                yield packet

    def read(self, packet: Any) -> None:
        sequence = packet.trusted_packet_sequence_id
        flagged = packet.sequence_flags & packet.SEQ_INCREMENTAL_STATE_CLEARED
        if flagged or packet.incremental_state_cleared:
            self._sequences.pop(sequence, None)
        if packet.HasField("interned_data"):
            self._intern(packet.interned_data, self._sequences[sequence])
        if packet.HasField("gpu_render_stage_event"):
            self._launch(packet.gpu_render_stage_event, self._sequences[sequence])

    def _intern(self, data: Any, interned: _Interned) -> None:
        interned.strings |= {x.iid: _text(x.str) for x in data.debug_annotation_string_values}
        interned.event_names |= {x.iid: _text(x.name) for x in data.event_names}
        interned.compute_stages |= {
            x.iid: _text(x.name) for x in data.gpu_specifications if x.category == x.COMPUTE
        }
        for encoded in _extension(data, ARGUMENT_NAMES_FIELD):
            name = self.messages.InternedComputeArgName.FromString(encoded)
            interned.argument_names[name.iid] = _text(name.name)
        for encoded in _extension(data, KERNELS_FIELD):
            found = self.messages.InternedComputeKernel.FromString(encoded)
            names = map(_text, (found.name, found.demangled_name, found.arch))
            kernel = self._kernel(*names, args=_arguments(found.args, interned))
            kernel.numbers.append(found.iid)
            interned.kernels[found.iid] = kernel

    def _launch(self, event: Any, interned: _Interned) -> None:
        if event.kernel_iid in interned.kernels:
            kernel = interned.kernels[event.kernel_iid]
        elif event.HasField("kernel_iid"):
            # A ring buffer may have overwritten its description.
            kernel = self._kernel(f"unknown kernel {event.kernel_iid}")
        elif event.stage_iid in interned.compute_stages:
            own_name = _text(event.name) or interned.event_names.get(event.name_iid)
            kernel = self._kernel(own_name or interned.compute_stages[event.stage_iid])
        else:
            return
        kernel.durations.append(event.duration)
        shape: dict[str, Any] = {
            field: [size.x, size.y, size.z]
            for field in ("grid_size", "workgroup_size")
            if event.launch.HasField(field) and (size := getattr(event.launch, field))
        }
        shape["args"] = _arguments(event.launch.args, interned)
        kernel.shapes.setdefault(repr(shape), {**shape, "launches": 0})["launches"] += 1

    def _kernel(
        self, name: str, demangled: str = "", arch: str = "", *, args: dict[str, Any] | None = None
    ) -> _Kernel:
        key = repr((name, demangled, arch, args))
        if key not in self.kernels:
            self.kernels[key] = _Kernel(name, demangled, arch, args or {})
        return self.kernels[key]


def _extension(message: Any, number: int) -> list[bytes]:
    """A repeated field's encoded values, whether or not this perfetto package knows the field."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    opaque = Empty.FromString(message.SerializeToString())
    fields = [field.data for field in UnknownFieldSet(opaque) if field.field_number == number]
    return [data for data in fields if isinstance(data, bytes)]


def _arguments(arguments: Any, interned: _Interned) -> dict[str, Any]:
    values = {}
    for argument in arguments:
        number = argument.name_iid
        name = _text(argument.name) or interned.argument_names.get(number, f"argument {number}")
        value: Any = None
        for field in ("int_value", "uint_value", "double_value"):
            if argument.HasField(field):
                value = getattr(argument, field)
        if argument.HasField("string_value"):
            value = _text(argument.string_value)
        elif argument.HasField("string_value_iid"):
            value = interned.strings.get(argument.string_value_iid)
        values[name] = value
    return values


def _text(value: str | bytes) -> str:
    """Protocol buffers give bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")
