"""Writes what the runtime announces as a Perfetto trace.

Compile stages and cache look-ups are slices on one track. Launches are compute events, whatever
the target, and each points at a kernel that is interned once. A GPU's copies have a queue apart.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from kernelctl.bench.extras import import_extra
from kernelctl.errors import ArgumentError
from kernelctl.inputs.saving import check_destination, save_bytes
from kernelctl.runtime.options import observing
from kernelctl.runtime.variant import Event, Variant
from kernelctl.targets.gpu.activity import Copied, Launched
from kernelctl.version import VERSION

FORMAT = 1
# The extensions of InternedData that hold InternedComputeKernel and InternedComputeArgName.
KERNELS_FIELD, ARGUMENT_NAMES_FIELD = 1000, 1001

_INPUT_SUFFIXES = (".py", ".toml", ".npy", ".npz", ".csv", ".tsv", ".txt", ".dat")
_SEQUENCE = _CONTEXT = _PROCESS_TRACK = 1
_COMPILER_TRACK = 2
_LENGTH_DELIMITED = 2
_SLICE_NAMES = {"stage": "{}", "cache_hit": "cache hit: {}", "cache_miss": "cache miss: {}"}
# The viewer has panels for these under names of its own.
_VIEWER_NAMES = {"registers": "registers_per_thread", "shared_bytes": "shared_mem_static"}
# The viewer puts all of an event's arguments, its kernel's and its own in one table, by name.
_TAKEN_NAMES = {
    *("kernel", "architecture", "sizes", "function", "geometry"),
    *("arch", "kernel_name", "kernel_demangled_name", "description", "context_id", "upid"),
}


def perfetto_messages() -> ModuleType:
    return import_extra("perfetto.protos.perfetto.trace.perfetto_trace_pb2", "trace", "a trace")


@contextmanager
def record_trace(name: str) -> Iterator[None]:
    """Writes what was compiled or run when the block ends, even by an error, but not by Ctrl-C."""
    if name.lower().endswith(_INPUT_SUFFIXES):
        raise ArgumentError(f"--trace will not write over {name}", hint="name a .pftrace file")
    check_destination(name)
    perfetto_messages()
    events: list[Event] = []
    try:
        with observing(events.append):
            yield
    except KeyboardInterrupt:
        events.clear()
        raise
    finally:
        if events:
            save_bytes(name, encode_trace(events))


def encode_trace(events: Sequence[Event]) -> bytes:
    writer = _Writer(min(event.start_ns for event in events))
    for event in sorted(events, key=lambda event: event.start_ns):
        if event.kind == "launch":
            writer.add_launch(event)
        else:
            writer.add_slice(event)
    encoded: bytes = writer.trace.SerializeToString()
    return encoded


class _Writer:
    def __init__(self, start_ns: int) -> None:
        self.messages = perfetto_messages()
        self.trace = self.messages.Trace()
        self._launches = 0
        # Queues and stages share one table in the trace, and so one range of numbers.
        self._specifications: dict[tuple[str, str], int] = {}
        self._taken_names: dict[int, set[str]] = {}  # by kernel: those that no size may have

        first = self._packet(start_ns)
        first.sequence_flags = first.SEQ_INCREMENTAL_STATE_CLEARED
        first.first_packet_on_sequence = True
        first.interned_data.graphics_contexts.add(iid=_CONTEXT, pid=os.getpid())
        first.track_descriptor.uuid = _PROCESS_TRACK
        first.track_descriptor.process.pid = os.getpid()
        first.track_descriptor.process.process_name = "kernelctl"
        track = self._packet(start_ns).track_descriptor
        track.uuid, track.parent_uuid, track.name = _COMPILER_TRACK, _PROCESS_TRACK, "compiler"
        about = self._track_event(start_ns, "TYPE_INSTANT", _PROCESS_TRACK)
        about.name = "kernelctl"
        about.debug_annotations.add(name="format", int_value=FORMAT)
        about.debug_annotations.add(name="version", string_value=VERSION)

    def add_slice(self, event: Event) -> None:
        self._kernel_number(event)
        begin = self._track_event(event.start_ns, "TYPE_SLICE_BEGIN", _COMPILER_TRACK)
        begin.name = _text(_SLICE_NAMES[event.kind].format(event.name))
        begin.categories.append("compile" if event.kind == "stage" else "cache")
        begin.debug_annotations.add(name="kernel", string_value=_text(event.compiled.name))
        begin.debug_annotations.add(name="id", string_value=event.compiled.id)
        self._track_event(event.start_ns + event.duration_ns, "TYPE_SLICE_END", _COMPILER_TRACK)

    def add_launch(self, event: Event) -> None:
        if event.on_gpu is None:
            self._compute_event(event)
        for part in event.on_gpu or ():
            if isinstance(part, Launched):
                timed = event._replace(start_ns=part.start_ns, duration_ns=part.duration_ns)
                launch = self._compute_event(timed)
                grid, workgroup = launch.launch.grid_size, launch.launch.workgroup_size
                grid.x, grid.y, grid.z = part.groups, 1, 1
                workgroup.x, workgroup.y, workgroup.z = part.workgroup, 1, 1
                geometry = f"grid {part.groups}, workgroup {part.workgroup}"
                _add_facts(launch, {"function": part.name, "geometry": geometry})
            else:
                self._add_copy(part, event.compiled.metadata.target)

    def _add_copy(self, copy: Copied, target: str) -> None:
        name = f"copy {'to' if copy.to_device else 'from'} the GPU"
        stage = self._specification(copy.start_ns, ("copy", name), name)
        event = self._queue_event(f"{target} copies", stage, copy.start_ns, copy.duration_ns)
        _add_facts(event, {"bytes": copy.size})

    def _compute_event(self, event: Event) -> Any:
        metadata, sizes = event.compiled.metadata, event.sizes or {}
        kernel = self._kernel_number(event)
        launch = self._queue_event(metadata.target, kernel, event.start_ns, event.duration_ns)
        launch.kernel_iid = kernel
        taken = self._taken_names[kernel]
        named = {f"size.{name}" if name in taken else name: size for name, size in sizes.items()}
        _add_arguments(launch.launch.args, named)
        # Viewers before v55 ignore interned kernels and launch arguments, and show these.
        facts = {"kernel": metadata.demangled_name, "architecture": metadata.arch}
        _add_facts(launch, {**facts, "sizes": " ".join(f"{x}={n}" for x, n in sizes.items())})
        return launch

    def _queue_event(self, queue: str, stage: int, start_ns: int, duration_ns: int) -> Any:
        number = self._specification(start_ns, ("queue", queue), queue)
        self._launches += 1
        event = self._packet(start_ns).gpu_render_stage_event
        event.event_id, event.duration = self._launches, duration_ns
        event.hw_queue_iid, event.context, event.stage_iid = number, _CONTEXT, stage
        return event

    def _kernel_number(self, event: Event) -> int:
        """The number of both the kernel and its stage."""
        compiled, key = event.compiled, ("kernel", event.compiled.id)
        if key not in self._specifications:
            kernel = self.messages.InternedComputeKernel(
                iid=self._specification(event.start_ns, key, compiled.name),
                name=compiled.metadata.entrypoint,
                demangled_name=compiled.metadata.demangled_name,
                arch=compiled.metadata.arch,
            )
            arguments = _kernel_arguments(compiled)
            _add_arguments(kernel.args, arguments)
            self._taken_names[kernel.iid] = _TAKEN_NAMES | set(arguments)
            # The perfetto package lacks the extension, but keeps fields that it does not know.
            encoded = kernel.SerializeToString()
            tag = _varint(KERNELS_FIELD << 3 | _LENGTH_DELIMITED)
            interned = self.trace.packet[-1].interned_data
            interned.MergeFromString(tag + _varint(len(encoded)) + encoded)
        return self._specifications[key]

    def _specification(self, timestamp: int, key: tuple[str, str], name: str) -> int:
        if key not in self._specifications:
            number = self._specifications[key] = len(self._specifications) + 1
            self._packet(timestamp).interned_data.gpu_specifications.add(
                iid=number, name=_text(name), category="COMPUTE" if key[0] == "kernel" else "OTHER"
            )
        return self._specifications[key]

    def _track_event(self, timestamp: int, kind: str, track: int) -> Any:
        event = self._packet(timestamp).track_event
        event.type, event.track_uuid = getattr(event, kind), track
        return event

    def _packet(self, timestamp: int) -> Any:
        packet = self.trace.packet.add(timestamp=timestamp, trusted_packet_sequence_id=_SEQUENCE)
        packet.sequence_flags = packet.SEQ_NEEDS_INCREMENTAL_STATE
        return packet


def _kernel_arguments(compiled: Variant) -> dict[str, Any]:
    metadata = compiled.metadata
    return {
        "id": compiled.id,
        "target": metadata.target,
        "lang_tag": compiled.debug_info.lang_tag,
        "lanes": max((loop.lanes for loop in metadata.loops), default=1),
        "checks_kept": len(metadata.checks),
        **{_VIEWER_NAMES.get(name, name): value for name, value in metadata.resources.items()},
        **{f"argument.{argument.name}": str(argument.type) for argument in metadata.arguments},
    }


def _add_facts(event: Any, facts: Mapping[str, Any]) -> None:
    for name, value in facts.items():
        event.extra_data.add(name=_text(name), value=str(value))


def _add_arguments(arguments: Any, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, int):
            typed: dict[str, Any] = {"int_value" if value < 0 else "uint_value": int(value)}
        elif isinstance(value, float):
            typed = {"double_value": value}
        else:
            typed = {"string_value": _text(str(value))}
        arguments.add(name=_text(name), **typed)


def _text(text: str) -> str:
    """Protocol buffers refuse the stand-ins for a file name's undecodable bytes."""
    return text.encode(errors="backslashreplace").decode()


def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])
