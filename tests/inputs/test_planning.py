import random
import tracemalloc

import numpy as np
import pytest

from kernelctl import Const, b8, dims, f32, f64, i32, i64, kernel, load, prange, u8
from kernelctl.errors import ArgumentError
from kernelctl.inputs import Request, expand_sweeps, plan_inputs, share_request, specialise
from kernelctl.runtime.binding import bind

m, n = dims("m", "n")


@kernel(example={"n": 10, "a": 2.0, "x": "normal(0, 1)"})
def axpy(a: f32, x: f32[n], y: f32[n]):
    for i in prange(n):
        y[i] += a * x[i]


@kernel
def mixed(x: f64[m, n], small: u8[n], big: i64[n], flags: b8[n], out: f64[m - 1], count: i64 = 3):
    for i in range(m - 1):
        out[i] = x[i, 0] + small[0] + big[0] + flags[0] + count


@kernel
def untyped(x, scale, *, tile: Const[int] = 4):
    return x.size * scale * tile


@kernel(example={"m": 4})
def binned(x: i32[n], counts: i32[m], rest: f32[:]):
    counts[0] = x[0]
    rest[0] = 1


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(subject, archive=None, seed=0, **values):
    return plan_inputs(subject, Request(values, archive, seed))


def build(subject, **values):
    return plan(subject, **values).build().values


def build_mixed(**values):
    generated = dict.fromkeys(["x", "small", "big", "flags"], "zeros")
    return build(mixed, **{**generated, "m": "2", "n": "3", **values})


def test_the_example_fills_everything_and_says_so():
    made = plan(axpy)
    assert made.filled == "from the example and defaults: n=10 a=2.0 x=normal(0,1) y=uniform(0,1)"
    values = made.build().values
    assert values["a"] == 2 and values["x"].dtype == np.float32 and values["x"].min() < 0
    assert 0 < values["y"].min() < values["y"].max() < 1


def test_the_defaults():
    values = build(mixed)
    assert values["x"].shape == (1024, 1024) and 0.49 < values["x"].mean() < 0.51
    assert not values["small"].any() and not values["out"].any() and values["count"] == 3
    assert plan(mixed, m="4").sizes == {"m": 4, "n": 262_144}


@pytest.mark.parametrize("text", ["1000", "1e3", "1_000", "1000.0"])
def test_ways_to_write_a_size(text):
    assert plan(axpy, n=text).sizes == {"n": 1000}


def test_seeds_repeat_and_each_argument_has_its_own_stream():
    first = build(axpy, x="uniform", y="uniform")
    assert not np.array_equal(first["x"], first["y"])
    assert np.array_equal(first["y"], build(axpy, x="ones", y="uniform")["y"])
    assert not np.array_equal(first["y"], build(axpy, x="ones", y="uniform", seed=1)["y"])


def test_generators():
    size = 300_001  # several pieces
    values = build_mixed(n=size, x="uniform(-4, -1e0)", big="arange", small="randint(m, 2 * m + 1)")
    assert np.array_equal(values["big"], np.arange(size))
    assert -4 <= values["x"].min() < -3.99 and -1.01 < values["x"].max() < -1
    assert set(np.unique(values["small"])) == {2, 3, 4}
    normal = build(axpy, n=size, x="normal(5, 2)")["x"]
    assert normal.mean() == pytest.approx(5, abs=0.02)
    assert normal.std() == pytest.approx(2, abs=0.02)
    assert build(axpy, n=size, x="uniform(1000, 1000.001)")["x"].max() < np.float32(1000.001)


def test_lists_keep_their_values_exactly():
    values = build_mixed(
        x="[[1, 2.5, nan], [-inf, 1e-3, 0],]",
        big="[9007199254740993, 1e18, -1]",
        flags="[true, False, 1]",
        count="9007199254740993",
    )
    np.testing.assert_array_equal(values["x"], [[1, 2.5, np.nan], [-np.inf, 1e-3, 0]])
    assert values["big"].tolist() == [2**53 + 1, 10**18, -1] and values["count"] == 2**53 + 1
    assert values["flags"].tolist() == [True, False, True] and values["out"].shape == (1,)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"small": "[1, 2, 256]"}, r"small: the list has 256.* at \[2\], which u8 cannot hold"),
        ({"small": "[1, -1, 2]"}, "cannot hold"),
        ({"big": "[1, 2, 2.5]"}, "cannot hold"),
        ({"big": f"[1, 2, {2**63}]"}, "cannot hold"),
        ({"flags": "[0, 1, 2]"}, "cannot hold"),
        ({"small": "randint(0, 257)"}, "reaches 256"),
        ({"small": "arange", "n": "257"}, "reaches 256"),
        ({"small": "uniform(0, 9)"}, "makes fractions"),
        ({"small": "randint(3, 3)"}, "has no values"),
        ({"small": "randint(0, k)"}, "cannot work out 'k'"),
        ({"x": "normal(0, -1)"}, "negative deviation"),
        ({"x": "uniform(1)"}, r"written uniform\(LOW, HIGH\)"),
        ({"x": "unifrom(0, 1)"}, "did you mean 'uniform'"),
        ({"x": "[[1, 2], [3]]"}, "differ in length"),
        ({"x": "[1, 2, 3]"}, "is 2-dimensional"),
        ({"x": "[[1, 2], [3, 4]]"}, "must have length 3"),
        ({"x": "[[1 2]]"}, "not a list"),
        ({"x": "[" * 5000}, "not a list"),
        ({"x": "1 + len('a')"}, "cannot understand"),
        ({"x": "3"}, "is an array"),
        ({"x": "f32[m, n]"}, r"declared as f64\[m, n\]"),
        ({"x": "absent.npy"}, "cannot read absent.npy"),
        ({"count": "2.5"}, "must be an integer"),
        ({"count": "[1, 2]"}, "one number"),
        ({"cuont": "1"}, "did you mean 'count'"),
        ({"n": "-1"}, "whole number from 0"),
        ({"n": "2.5"}, "whole number from 0"),
        ({"n": "true"}, "whole number from 0"),
        ({"n": "1e30"}, "whole number from 0"),
        ({"n": "1,2"}, "only bench"),
        ({"m": "0"}, r"m=0 gives out .* shape \(-1,\)"),
        ({"n": "1e13"}, "the arrays need"),
    ],
)
def test_refusals(values, cause):
    with pytest.raises(ArgumentError, match=cause):
        build_mixed(**values)


def test_any_text_gives_arguments_or_an_argument_error():
    pieces = [*"[](),:-+*. 019enx_\0é", "uniform", "randint", "f64", "nan", "1e400", ".npy", ".npz"]
    generator, built = random.Random(7), 0
    for _ in range(1500):
        text = "".join(generator.choices(pieces, k=generator.randint(0, 6)))
        text = generator.choice(["{}", "[{}]", "randint(0, {})", "normal({}, 1)"]).format(text)
        try:
            build_mixed(**{generator.choice(["x", "big", "count"]): text})
        except ArgumentError:
            continue
        built += 1
    assert built > 5


def test_with_some_arrays_given():
    made = plan(axpy, x="[1, 2, 3]")
    assert made.build().values["y"].tolist() == [0, 0, 0] and made.scalars == {"a": 2}
    assert "y is read too" in made.notices[0] and not made.free_sizes
    with pytest.raises(ArgumentError, match=r"reads x .* not given"):
        plan(axpy, y="[1, 2, 3]")
    with pytest.raises(ArgumentError, match=r"output counts .* follows from nothing"):
        plan(binned, x="[1]", rest="[0]")
    with pytest.raises(ArgumentError, match=r"rest='f32\[SIZE\]'"):
        plan(binned, x="[1]", m="2")
    assert plan(binned, x="[1]", m="2", rest="f32[7]").sizes == {"n": 1, "m": 2, "rest.shape0": 7}


def test_an_npy_file_is_mapped_and_never_changed():
    np.save("x.npy", np.arange(1 << 20, dtype=np.float32))
    made = plan(axpy, x="x.npy", y="x.npy")
    tracemalloc.start()
    values = made.build().values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20 and not values["x"].flags.writeable
    values["y"][:] = -1
    assert values["x"][5] == np.load("x.npy")[5] == made.build().values["y"][5] == 5


def test_generating_needs_no_second_array():
    made = plan(axpy, n=1 << 22, x="normal(1, 2)", y="uniform(2, 3)")
    tracemalloc.start()
    made.build()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (32 + 4) << 20


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("dtype", "note"), [("<f8", None), (">f8", "swapped its bytes"), ("<i2", "converted int16")]
)
@pytest.mark.parametrize("spec", ["x.npy", "plain.npz:first", "packed.npz"])
def test_files_of_any_order_and_dtype(order, dtype, note, spec):
    array = np.arange(6).reshape(2, 3).astype(dtype, order=order)
    np.save("x.npy", array)
    np.savez("plain.npz", first=array, second=array + 1)
    np.savez_compressed("packed.npz", only=array)
    made = plan(mixed, x=spec, small="ones", big="ones", flags="ones")
    inputs = made.build()
    assert inputs.values["x"].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert bind(mixed, inputs.args, inputs.kwargs).specialisation == made.specialisation
    notes = [text for text in made.notices if text.startswith("x:")]
    assert note in notes[0] if note else not notes


def test_narrowing_is_noted_and_loss_is_refused():
    np.save("x.npy", np.array([0.1, 2.0**63, 3]))
    assert "x: narrowed float64 to float32" in plan(axpy, x="x.npy").notices
    with pytest.raises(ArgumentError, match=r"x.npy has 0.1 at \[0\]"):
        build_mixed(big="x.npy")
    for array in (np.array([0, 2.0**63, 3]), np.array([0, 2**63, 3], np.uint64)):
        np.save("x.npy", array)
        with pytest.raises(ArgumentError, match=r"at \[1\], which i64 cannot hold"):
            build_mixed(big="x.npy")


def test_files_that_hold_no_numbers(tmp_path):
    np.save("objects.npy", np.array([{}, 1], dtype=object))
    np.savez("objects.npz", x=np.array([{}, 1], dtype=object))
    np.save("complex.npy", np.array([1, 1j]))
    np.save("times.npy", np.ones(3, "m8[s]"))
    np.save("whole.npy", np.ones(300, np.float32))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:200])
    (tmp_path / "text.npz").write_text("1, 2")
    causes = {
        "objects.npy": "pickled",
        "objects.npz": "pickled",
        "objects.npz:y": "no array called 'y'",
        "complex.npy": r"has 1j at \[1\], which f32 cannot hold",
        "times.npy": "only numbers",
        "cut.npy": "not a whole .npy file",
        "text.npz": "not a whole .npz file",
    }
    for spec, cause in causes.items():
        with pytest.raises(ArgumentError, match=cause):
            build(axpy, x=spec)


def test_an_archive_binds_every_matching_key():
    np.savez("all.npz", a=3.0, x=np.ones(2, np.float32), y=np.ones(2, np.float32), other=1)
    values = build(axpy, archive="all.npz", y="[5, 6]")
    assert (values["a"], values["x"].tolist(), values["y"].tolist()) == (3, [1, 1], [5, 6])
    np.savez("none.npz", other=1)
    with pytest.raises(ArgumentError, match=r"no key of none\.npz"):
        plan(axpy, archive="none.npz")


def test_unannotated_parameters_and_constants():
    found = specialise(untyped, Request({"x": "f32[m, n]", "scale": "2", "tile": "8"}))
    assert [str(type) for _, type in found.types] == ["f32[m, n]", "int"]
    assert found.constants == (("tile", 8),)
    inputs = plan(untyped, x="f32[m, n]", m="2", n="3", scale="0.5").build()
    assert inputs.args[0].shape == (2, 3) and inputs.kwargs == {"tile": 4}
    assert build(untyped, x="[1, 2]", scale="1")["x"].dtype == np.int64
    with pytest.raises(ArgumentError, match="x has no annotation"):
        specialise(untyped, Request())


def test_an_example_function_takes_sizes():
    made = plan(load("spmv"), m="5")
    assert made.sizes == {"m": 5, "nnz": 80, "n": 200_000} and made.free_sizes == {"n": 200_000}
    with pytest.raises(ArgumentError, match="example function raised"):
        plan(load("spmv"), m="5", n="0")


def test_a_misspelt_key_in_an_example_is_an_error():
    with pytest.raises(ArgumentError, match=r"in the example: .* 'nn'"):
        plan(kernel(example={"nn": 3})(axpy.__wrapped__))


def test_sweeps_and_sharing():
    requests = expand_sweeps(Request({"n": "1,2", "x": "uniform(0,1)", "a": "3,4"}))
    assert [x.values["n"] + x.values["a"] for x in requests] == ["13", "14", "23", "24"]
    shared = share_request([axpy, mixed], Request({"n": "1", "m": "2"}))
    assert [list(request.values) for request in shared] == [["n"], ["n", "m"]]
    with pytest.raises(ArgumentError, match="these kernels have no"):
        share_request([axpy, mixed], Request({"k": "1"}))
