"""`np.linalg` against NumPy's own. What needs LAPACK runs on the CPU alone."""

import ctypes
import pickle
import shutil

import numpy as np
import pytest

import kernelctl
from kernelctl import CompileError, KernelFault
from kernelctl.ir.nodes import Allocate
from kernelctl.ir.walk import walk
from kernelctl.library import foreign
from tests.arrays.batches import assert_batch, assert_faults, assert_refused, assert_same
from tests.arrays.support import LAYOUTS
from tests.support.checking import kernel_file, verdict_on
from tests.support.cli import invoke
from tests.support.language import build, cpu_only
from tests.support.processes import run_script

SOLVES = """
    def solves(a, b, x):
        for i in prange(len(a)):
            x[i] = np.linalg.solve(a[i], b[i])
"""
DETERMINANT = "def determinant(a):\n    return np.linalg.det(a)"
INVERTS = "def inverts(a):\n    return np.linalg.inv(a)"


def normal(*shape, dtype=np.float64):
    parts = np.random.default_rng([len(shape), *shape]).normal(size=(2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def regular(*shape, dtype=np.float64):
    """Well conditioned, but with the large elements off the diagonal, so that pivoting matters."""
    n, rng = shape[-1], np.random.default_rng(shape)
    rows = rng.permuted(np.broadcast_to(np.arange(n), shape[:-1]), axis=-1)
    return (np.eye(n)[rows] + normal(*shape, dtype=dtype) / (8 * n + 1)).astype(dtype)


def system(*shape, dtype=np.float64):
    """A regular matrix, a positive definite one and a right side."""
    a = regular(*shape, dtype=dtype)
    return a, a @ a.conj().mT, normal(*shape[:-1], dtype=dtype)


def listed(calls):
    return "\n".join(f"np.linalg.{line.strip()}" for line in calls.strip().splitlines())


def variants_of(kernel):
    return list(kernel.variants.compiled.values())


@pytest.mark.parametrize(
    ("call", "dtype"),
    [("solve(a, b)", "f8"), ("solve(a, b)", "c8"), ("slogdet(a)", "c16"), ("cholesky(p)", "c8")],
)
def test_one_matrix_of_any_size(call, dtype):
    inputs = [system(n, n, dtype=dtype) for n in (0, 1, 2, 5, 19, 33)]
    assert_batch("a, p, b", listed(call), inputs)


@pytest.mark.parametrize(
    ("call", "n", "layout"),
    [
        ("inv(a)", 3, "strided rows"),
        ("det(a)", 4, "rows"),
        ("slogdet(a).logabsdet", 7, "columns"),
        ("cholesky(p, upper=True)", 3, "columns"),
    ],
)
def test_stacks(call, n, layout):
    inputs = [[*map(LAYOUTS[layout], system(count, n, n))] for count in (37, 9)]
    assert_batch("a, p, b", listed(call), inputs)


def test_stacks_broadcast_and_dtypes_combine():
    kernel = build("def stacked(a, b):\n    return np.linalg.solve(a, b)")
    for matrices, sides in (3, 3), (1, 3), (3, 1), (0, 1):
        a, b = regular(matrices, 2, 2, dtype="f4"), normal(sides, 2, 1).astype("i1")
        assert_same(kernel(a, b), np.linalg.solve(a, b), f"{matrices} {sides}")
    (variant,) = variants_of(kernel)
    assert ("b.shape2", 1) in variant.metadata.specialisation.sizes
    with pytest.raises(ValueError, match="broadcast"):
        kernel(regular(2, 2, 2, dtype="f4"), np.ones((3, 2, 1), "i1"))


def test_a_constant_size_on_one_side_only():
    calls = """
        solve(a[:3, :3], np.array([1, 2, 3]))
        solve(np.array([[0.0, 2], [1, 1]]), a[0, :2])
        det(np.array([[1, 2], [3, 4]]))
    """
    assert_batch("a", listed(calls), [(np.eye(9) + normal(9, 9) / 20,)])


def test_determinants_at_the_edges():
    huge = np.diag([1e200, 1e200, 1e-250, 1e-150])
    tied = np.array([[1.0, 1, 0, 2], [-1, 1, 1, 0], [1, -1, 1, 0], [-1, 0, 1, 1]])
    matrices = np.stack(
        [huge, tied, np.ones((4, 4)), np.zeros((4, 4)), np.diag([np.inf, 1, 1, -2])]
    )
    matrices = np.concatenate([matrices, np.full((1, 4, 4), np.nan), [np.eye(4) * 1e-100]])
    kernel = build("def both(a):\n    return np.linalg.det(a), *np.linalg.slogdet(a)")
    with np.errstate(all="ignore"):
        expected = kernel.__wrapped__(matrices)
    np.testing.assert_allclose(kernel(matrices), expected, 1e-12, 1e-12)


@cpu_only
def test_a_subnormal_pivot_has_no_reciprocal():
    a = np.array([[2.0**-1030, 1], [2.0**-1031, 1]])
    assert build(DETERMINANT)(a) == 2.0**-1031


@cpu_only
def test_a_long_product_of_pivots_does_not_underflow():
    assert build(DETERMINANT)(np.eye(1100)) == 1


def test_powers():
    a, whole = regular(7, 7), np.arange(8, dtype=np.int8).reshape(2, 2, 2)
    assert_batch("a, k", "np.linalg.matrix_power(a, k)", [(a, k) for k in (0, 1, -1, 2, 6, -5)])
    assert_batch("a", "np.linalg.matrix_power(a, 7)", [(whole,)])


def test_the_first_power_is_the_matrix_itself():
    kernel = build("def spoil(a, k):\n    np.linalg.matrix_power(a, k)[0, 0] = 7")
    for k, corner in (2, 1), (1, 7):
        kernel(a := np.eye(2, dtype=int), k)
        assert a[0, 0] == corner
    with pytest.raises(KernelFault, match="convert them to floats"):
        kernel(a, -1)


def test_norms():
    calls = """
        norm(a)
        norm(a, p, -1)
        norm(a[0], np.inf), np.linalg.norm(a[0], -1), np.linalg.norm(a[0], "fro", keepdims=True)
        norm(a, 1, (2, 0), True), np.linalg.norm(a[0], -np.inf, None, True)
        vector_norm(a, axis=(0, 2), ord=3, keepdims=True), np.linalg.matrix_norm(a, ord=1)
        norm(a[0, 0].astype(np.int8), 1), np.linalg.norm(a.astype(np.float32), axis=1)
    """
    a, spoilt = 9 * normal(2, 3, 4), 9 * normal(2, 3, 4)
    spoilt[1, 1, 1], spoilt[1, 0, 0] = np.nan, 0
    orders = 0.0, 1.0, 2.0, -1.0, 0.5, np.inf, -np.inf
    assert_batch("a, p", listed(calls), [(x, p) for x in (a, spoilt) for p in orders])


def test_errors_are_numpys():
    calls = """
        solve(a, a[0])
        inv(stack)
        cholesky(-a)
        det(a[1:])
    """
    stack = regular(20, 2, 2)
    stack[13] = 1
    for n in 3, 40:
        assert_faults("a, stack", listed(calls), np.ones((n, n)), stack)
    with pytest.raises(np.linalg.LinAlgError):  # in another order, its last pivot rounds to 7e-16
        build(INVERTS)(np.arange(1.0, 10).reshape(3, 3))


def test_a_singular_matrix_is_caught_in_a_prange_or_by_the_caller():
    kernel = build("""
        def tolerant(a, b, x):
            for i in prange(len(a)):
                try:
                    x[i] = np.linalg.solve(a[i], b[i])
                except np.linalg.LinAlgError:
                    x[i] = -1
    """)
    a, _, b = system(21, 2, 2)
    a[[3, 20]] = 2
    kernel.__wrapped__(a, b, expected := np.empty_like(b))
    for function in kernel, kernel.reference:
        function(a, b, x := np.empty_like(b))
        assert_same(x, expected, "")
    for function in build(SOLVES), build(SOLVES).reference:
        with pytest.raises(np.linalg.LinAlgError, match="Singular matrix") as caught:
            function(a, b, x)
        assert isinstance(caught.value, KernelFault)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), np.linalg.LinAlgError)


@cpu_only
def test_each_small_size_gets_a_variant_with_lanes_and_no_memory():
    kernel = kernelctl.kernel(build(SOLVES).__wrapped__)
    for count, n in (30, 8), (30, 3), (30, 9), (50, 3), (30, 2), (30, 8):
        a, _, b = system(count, n, n)
        kernel(a, b, x := np.empty_like(b))
        assert_same(x, np.linalg.solve(a, b[..., None])[..., 0], f"{n}")
    general, *small = variants_of(kernel)
    assert not general.metadata.specialisation.sizes
    shapes = [[str(x.type) for x in variant.metadata.arguments] for variant in small]
    assert [x[2] for x in shapes] == ["f64[x.shape0, 3]", "f64[x.shape0, 2]"]
    for variant in small:
        optimised = variant.target.optimise(variant.definition, "scalar-replace").definition
        assert not any(isinstance(x, Allocate) for x in walk(optimised.body))
        assert variant.metadata.loops[0].lanes > 1
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        kernel(np.ones((5, 3, 2)), np.ones((5, 3)), np.ones((5, 3)))
    with pytest.raises(ValueError, match="does not fit a right side"):
        kernel(np.ones((5, 3, 3)), np.ones((5, 2)), np.ones((5, 3)))


def test_a_named_dimension_is_a_constant_in_its_variant():
    kernel = build("""
        def scaled(a: f64[m, n, n], b: f64[n + 1]):
            return np.linalg.det(a) * n + b[n]
    """)
    for n in 2, 3:
        a, b = regular(5, n, n), normal(n + 1)
        assert_same(kernel(a, b), np.linalg.det(a) * n + b[n], f"{n}")
    assert [x.metadata.specialisation.sizes for x in variants_of(kernel)] == [
        (("n", 2),),
        (("n", 3),),
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("inv(x)", "needs a matrix or a stack"),
        ("det(np.ones((2, 3)))", "square matrix, not 2 x 3"),
        ("inv(a.astype(np.float16))", "does not take f16"),
        ("norm(x, 'fro')", "a vector has no norm"),
        ("norm(a, 3)", "a matrix has no norm of the order 3"),
        ("norm(a, p)", "must be a constant"),
        ("norm(a[None], 1)", "has 3 axes"),
        ("qr(a, 'full')", "not a mode"),
        ("eigh(a, 'X')", "UPLO"),
        ("lstsq(a[None], x)", "no stack"),
        ("matrix_power(a, 0.5)", "the exponent"),
    ],
)
def test_refusals(call, message):
    assert_refused(f"np.linalg.{call}", message)


# LAPACK

SHAPES = (4, 3), (2, 5), (1, 1), (0, 3), (3, 0)


@cpu_only
@pytest.mark.parametrize(
    ("call", "dtype"),
    [("qr(a)", "c8"), ("svd(a)", "c8"), ("lstsq(a, b)", "f8"), ("pinv(a, rtol=0.3)", "f4")],
)
def test_decompositions(call, dtype):
    inputs = [(normal(*x, dtype=dtype), normal(x[0], 2, dtype=dtype)) for x in SHAPES]
    assert_batch("a, b", listed(call), inputs)


@cpu_only
@pytest.mark.parametrize("call", ["qr(a, 'complete').Q", "norm(a, 'nuc', (2, 1))", "cond(a)"])
def test_decompositions_of_stacks_and_their_options(call):
    assert_batch("a", f"np.linalg.{call}", [(normal(3, *x, dtype="f4"),) for x in SHAPES[:2]])


@cpu_only
@pytest.mark.parametrize(("call", "dtype"), [("eigh(a, 'U')", "c8"), ("eig(a)", "f4")])
def test_eigenvalues(call, dtype):
    matrices = [normal(2, n, n, dtype=dtype) for n in (0, 1, 4)]
    assert_batch("a", listed(call), [(x,) for x in (*matrices, np.triu(matrices[-1]))])


@cpu_only
@pytest.mark.parametrize("call", ["cond(a, 1)", "matrix_rank(a)"])
def test_deficient_matrices(call):
    assert_batch("a", listed(call), [(np.ones((3, 3), int),), (np.zeros((3, 3), int),)])


@cpu_only
def test_lapack_is_given_nothing_that_it_may_not_return_from(capfd):
    assert_faults("a", "np.linalg.svdvals(a)", np.full((3, 3), np.nan))
    kernel = build("""
        def spoilt(a):
            try:
                np.linalg.lstsq(a, a[0])
            except np.linalg.LinAlgError:
                return np.linalg.svd(a).S
            return a[0]
    """)
    assert np.isnan(kernel(np.diag([np.inf, 1, 1]))).all()
    assert capfd.readouterr() == ("", "")


@cpu_only
def test_numbas_rules():
    from kernelctl import numba

    @numba.njit
    def spectrum(a, b):
        return np.linalg.eigvals(a), np.linalg.det(b)

    for function in spectrum, spectrum.reference:
        assert_same(function(np.diag([1.0, 2]), np.eye(2)), (np.array([1.0, 2]), 1.0), "")
        with pytest.raises(ValueError, match="complex eigenvalues"):
            function(np.array([[0.0, 1], [-1, 0]]), np.eye(2))
        with pytest.raises(np.linalg.LinAlgError, match="infs or NaNs"):
            function(np.eye(2), np.full((2, 2), np.nan))


@cpu_only
def test_check_accepts_lapack_in_a_prange(tmp_path):
    body = "for i in prange(m):\n    w[i] = np.linalg.svdvals(a[i])"
    verdict = verdict_on(kernel_file(tmp_path, body, "a: f64[m, n, n]; w: f64[m, n]"), m="5", n="4")
    assert verdict.passed


@cpu_only
def test_cached_code_finds_lapack_in_another_process(tmp_path):
    text = """
        import numpy as np, kernelctl

        @kernelctl.kernel
        def spectrum(a):
            return np.linalg.eigvalsh(a)

        a = np.diag([2.0, 1.0])
        print(spectrum(a), spectrum.compile(a).cached)
    """
    assert [run_script(tmp_path, text) for _ in "ab"] == ["[1. 2.] False\n", "[1. 2.] True\n"]


def test_without_the_extra_only_what_needs_it_is_refused(monkeypatch):
    monkeypatch.setattr(foreign, "find_spec", lambda _: None)
    assert_refused("np.linalg.svd(a)", r"(?s)needs the package scipy.*kernelctl\[lapack\]")
    kernel = kernelctl.kernel(build(INVERTS).__wrapped__)
    assert_same(kernel(a := regular(40, 40)), np.linalg.inv(a), "")
    assert not variants_of(kernel)[0].module.launch.get("foreign")


def test_a_gpu_refuses_lapack_by_cause():
    kernel = build("def spectrum(a: f64[n, n]):\n    return np.linalg.eigvalsh(a)")
    with pytest.raises(CompileError, match="calls LAPACK, which a GPU cannot reach"):
        kernel.compile(target="cuda:sm_80")


@cpu_only
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_exported_code_solves_by_itself_and_refuses_lapack(tmp_path):
    def exported(call):
        path = kernel_file(tmp_path, f"x[:] = np.linalg.{call}", "a: f64[n, n]; x: f64[n]")
        return path.stem, invoke("compile", path, "--emit", "so", "-o", tmp_path / "library.so")

    assert "code without Python cannot reach" in exported("svdvals(a)")[1].err
    name, result = exported("solve(a, x)")
    assert result.code == 0, result.err
    a, _, b = system(40, 40)
    x, function = b.copy(), getattr(ctypes.CDLL(str(tmp_path / "library.so")), f"kc_{name}")
    assert (
        function(*(ctypes.c_void_p(y.ctypes.data) for y in (a, x)), ctypes.c_int64(40), None) == 0
    )
    assert_same(x, np.linalg.solve(a, b), "")
