import gzip
import sys
import zlib

import pytest
from google.protobuf.unknown_fields import UnknownFieldSet
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as messages

from tests.support.bench import bench, write_kernel
from tests.support.cli import invoke


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch, cache_dir):
    monkeypatch.chdir(tmp_path)
    write_kernel("scale.toml")


def decode(name):
    with open(name, "rb") as file:
        packets = messages.Trace.FromString(file.read()).packet
    kernels = [
        messages.InternedComputeKernel.FromString(field.data)
        for packet in packets
        for field in UnknownFieldSet(packet.interned_data)
        if field.field_number == 1000
    ]
    launches = [p.gpu_render_stage_event for p in packets if p.HasField("gpu_render_stage_event")]
    events = [p.track_event for p in packets if p.HasField("track_event")]
    kinds = [event.type for event in events]
    assert kinds.count(events[0].TYPE_SLICE_BEGIN) == kinds.count(events[0].TYPE_SLICE_END)
    slices = [event.name for event in events if event.type == event.TYPE_SLICE_BEGIN]
    return packets, kernels, launches, slices


def test_a_trace_has_stages_then_cache_hits():
    compiled = invoke("compile", "scale.toml", "--trace", "a.pftrace", "--json").json["kernels"][0]
    _, kernels, launches, slices = decode("a.pftrace")
    assert slices[:2] == ["frontend", "cache miss: scale"] and len(slices) > 3
    assert [kernel.name for kernel in kernels] == [compiled["entrypoint"]] and not launches

    assert invoke("run", "scale.toml", "--trace", "b.pftrace").code == 0
    _, _, launches, slices = decode("b.pftrace")
    assert slices == ["frontend", "cache hit: scale"] and len(launches) == 1


def test_launches_point_at_kernels_that_are_interned_once_and_inspect_reads_them_back():
    write_kernel("shift.toml", "out[i] = x[i] + 1")
    results = bench("scale.toml", "shift.toml", "n=8,16", "--trace", "t.pftrace", "--json").json
    packets, kernels, launches, _ = decode("t.pftrace")
    specifications = {x.iid: x for p in packets for x in p.interned_data.gpu_specifications}
    assert len(kernels) == 2
    assert [launch.event_id for launch in launches] == list(range(1, len(launches) + 1))
    assert {specifications[launch.hw_queue_iid].name for launch in launches} == {"cpu"}

    shown = invoke("inspect", "t.pftrace", "--json").json["kernels"]
    for name, kernel, found in zip(("scale", "shift"), kernels, shown, strict=True):
        own = [launch for launch in launches if launch.kernel_iid == kernel.iid]
        measured = [result for result in results["results"] if result["name"] == name]
        stage = specifications[own[0].stage_iid]
        assert (stage.name, stage.category) == (name, stage.COMPUTE)
        assert len(own) > sum(len(result["samples_ns"]) for result in measured)
        assert kernel.demangled_name == f"{name}(float const*, float*)"
        fields = [found[key] for key in ("iid", "entrypoint", "demangled_name", "arch")]
        assert fields == [kernel.iid, kernel.name, kernel.demangled_name, kernel.arch]
        assert found["resources"] == {x.name: x.string_value or x.uint_value for x in kernel.args}
        assert found["resources"]["id"] == measured[0]["id"]
        assert found["resources"]["argument.x"] == "f32[n]"
        assert found["launches"] == len(own)
        assert found["total_ns"] == sum(launch.duration for launch in own)
        assert [shape["args"] for shape in found["configurations"]] == [{"n": 8}, {"n": 16}]


@pytest.mark.parametrize(("dimension", "key"), [("n", "n"), ("lanes", "size.lanes")])
def test_no_key_of_a_launch_is_written_twice(dimension, key, tmp_path):
    text = f'body = "y[:] = 1"\n[args]\ny = "f32[{dimension}]"\n'
    (tmp_path / "fill.toml").write_text(text)
    assert invoke("run", "fill.toml", f"{dimension}=8", "--trace", "t.pftrace").code == 0
    _, (kernel,), (launch,), _ = decode("t.pftrace")
    keys = ["arch", *(x.name for x in (*kernel.args, *launch.launch.args, *launch.extra_data))]
    assert len(keys) == len(set(keys))
    assert [(x.name, x.uint_value) for x in launch.launch.args] == [(key, 8)]


def foreign_trace():
    """Two sequences that give the number 1 different meanings, and one that starts again."""
    trace = messages.Trace()

    def intern(sequence, field, message, cleared=False):
        packet = trace.packet.add(trusted_packet_sequence_id=sequence, sequence_flags=int(cleared))
        encoded = message.SerializeToString()
        tag = {1000: b"\xc2\x3e", 1001: b"\xca\x3e"}[field]
        packet.interned_data.MergeFromString(tag + bytes([len(encoded)]) + encoded)
        return packet

    def launch(sequence, duration, **fields):
        event = trace.packet.add(trusted_packet_sequence_id=sequence).gpu_render_stage_event
        event.MergeFrom(messages.GpuRenderStageEvent(duration=duration, **fields))

    first = intern(1, 1001, messages.InternedComputeArgName(iid=4, name="registers_per_thread"))
    first.interned_data.debug_annotation_string_values.add(iid=2, str=b"PreferShared")
    first.interned_data.gpu_specifications.add(iid=7, name="dispatch", category="COMPUTE")
    first.interned_data.gpu_specifications.add(iid=8, name="vertex", category="GRAPHICS")
    args = [
        {"name_iid": 4, "uint_value": 32},
        {"name": "offset", "int_value": -3},
        {"name": "occupancy", "double_value": 0.75},
        {"name": "cache", "string_value_iid": 2},
    ]
    intern(1, 1000, messages.InternedComputeKernel(iid=1, name="_Z3addPf", arch="sm_90", args=args))
    intern(2, 1000, messages.InternedComputeKernel(iid=1, name="[red]\x1bother"))
    shape = {"grid_size": {"x": 64, "y": 2, "z": 1}, "workgroup_size": {"x": 256, "y": 1, "z": 1}}
    for duration in (10, 30, 80):
        launch(1, duration, kernel_iid=1, launch=shape)
    launch(2, 5, kernel_iid=1)
    launch(1, 6, stage_iid=7)
    launch(1, 7, stage_iid=8)
    intern(1, 1000, messages.InternedComputeKernel(iid=2, name="idle"), cleared=True)
    launch(1, 9, kernel_iid=1)
    return trace.SerializeToString()


def deflated(data):
    return messages.Trace(packet=[{"compressed_packets": zlib.compress(data)}]).SerializeToString()


@pytest.mark.parametrize("pack", [bytes, deflated, gzip.compress])
def test_another_producers_trace(tmp_path, pack):
    (tmp_path / "t.pftrace").write_bytes(pack(foreign_trace()))
    kernels = invoke("inspect", "t.pftrace", "--json").json["kernels"]
    assert [(x["demangled_name"], x["launches"], x["total_ns"]) for x in kernels] == [
        ("add(float*)", 3, 120),
        ("[red]\x1bother", 1, 5),
        ("dispatch", 1, 6),
        ("idle", 0, 0),
        ("unknown kernel 1", 1, 9),
    ]
    add = kernels[0]
    assert (add["arch"], add["min_ns"], add["median_ns"], add["max_ns"]) == ("sm_90", 10, 30, 80)
    resources = {"registers_per_thread": 32, "offset": -3, "occupancy": 0.75}
    assert add["resources"] == {**resources, "cache": "PreferShared"}
    table = invoke("inspect", "t.pftrace").out
    assert "grid 64 x 2 x 1" in table and "[red]\\x1bother" in table


@pytest.mark.parametrize("data", [b"", b"not a trace", foreign_trace()[:-3], b"\x1f\x8b\x08 cut"])
def test_a_damaged_trace_is_refused(tmp_path, data):
    (tmp_path / "t.pftrace").write_bytes(data)
    result = invoke("inspect", "t.pftrace")
    assert result.code == 2 and "t.pftrace" in result.err


def test_a_trace_that_cannot_be_written_is_refused_first(monkeypatch):
    result = invoke("run", "scale.toml", "--trace", "missing/t.pftrace")
    assert (result.code, result.out) == (2, "") and "no folder missing" in result.err
    monkeypatch.setitem(sys.modules, messages.__name__, None)
    result = invoke("run", "scale.toml", "--trace", "t.pftrace")
    assert (result.code, result.out) == (2, "") and "kernelctl[trace]" in result.err
