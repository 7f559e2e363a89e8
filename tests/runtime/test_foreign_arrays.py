"""Arrays of other libraries: a kernel takes one only if it computes what that library would."""

import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from kernelctl import ArgumentError, CompileError, Const, KernelFault, f64, kernel

versioned = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="this NumPy has no DLPack 1"
)


@kernel
def total(x):
    return x.sum()


@kernel
def copy_into(x, out, count: Const[int] = 2):
    if count:
        for i in range(count):
            out[i] = x[i]


class Metres(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


class OneBased(np.ndarray):
    def __getitem__(self, index):
        return super().__getitem__(index - 1)


class Clipping:
    def sum(self):
        return 0


class Labelled(np.ndarray):
    def __array_finalize__(self, source):
        self.label = getattr(source, "label", "")

    def describe(self):
        return self.label


SUBCLASSES = [
    np.matrix,
    np.ma.MaskedArray,
    Metres,
    OneBased,
    type("Mixed", (Clipping, Labelled), {}),
]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("kind", SUBCLASSES)
def test_a_subclass_with_its_own_arithmetic_is_refused(kind):
    table = plain = np.ones((2, 2))
    reads_global = kernel(lambda: table.sum())
    assert total(plain) == total(plain) == reads_global() == reads_global() == 4
    table = plain.view(kind)
    with pytest.raises(ArgumentError, match="'x' must be a plain array") as as_argument:
        total(table)
    with pytest.raises(CompileError, match="'table' is not a plain array") as as_global:
        reads_global()
    assert as_argument.value.hint == as_global.value.hint is not None


def test_a_subclass_that_only_adds_attributes_is_an_array():
    table = np.ones(3).view(Labelled)
    assert total(table) == kernel(lambda: table.sum())() == 3


@pytest.mark.parametrize("value", [np.ma.masked, np.array(2.0).view(Metres)], ids=["mask", "unit"])
def test_such_a_subclass_is_no_scalar_either(value):
    def typed(a: f64):
        return a

    for function in typed, lambda a: a:
        with pytest.raises(ArgumentError, match="must be a plain array"):
            kernel(function)(value)


def test_a_wrapper_that_forwards_the_protocols_is_refused():
    class Quantity:
        def __getattr__(self, name):
            return getattr(np.ones(2), name)

        def __mul__(self, other):
            return NotImplemented

    with pytest.raises(ArgumentError, match="Quantity, which has its own arithmetic"):
        total(Quantity())


class Producer:
    def __init__(self):
        self.array = np.array([1.0, 2.0])

    def __dlpack_device__(self):
        return 1, 0


class Old(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class MustCopy(Producer):
    def __dlpack__(self, *, copy=None, **options):
        if copy is False:
            raise BufferError("it needs a copy")
        return self.array.copy().__dlpack__(**options)


class AlwaysCopies(Producer):
    def __dlpack__(self, *, max_version, **_):
        return self.array.__dlpack__(max_version=max_version, copy=True)


class PrefersToCopy(Producer):
    def __dlpack__(self, *, copy=None, **options):
        return (self.array if copy is False else self.array.copy()).__dlpack__(**options)


@versioned
@pytest.mark.parametrize("kind", [Old, MustCopy, AlwaysCopies])
def test_what_may_not_be_written_through_dlpack_is_only_read(kind):
    copy_into(np.zeros(2), np.zeros(2))
    assert total(kind()) == total(kind()) == 3
    with pytest.raises(ArgumentError, match="'out' must be a writable array") as caught:
        copy_into(np.zeros(2), kind())
    assert "DLPack" in caught.value.hint


@versioned
def test_a_producer_is_asked_for_no_copy():
    copy_into(np.zeros(2), out := PrefersToCopy())
    assert out.array.tolist() == [0, 0]


class Tensor(Old):
    """As much of an older PyTorch's as a kernel asks for."""

    __module__ = "torch"
    is_cuda = requires_grad = negated = False
    _version = 0

    def is_neg(self):
        return self.negated

    def is_conj(self):
        return False

    def is_inference(self):
        return False


@pytest.fixture(params=["stand-in", "real"])
def tensor(request, monkeypatch):
    """Makes a tensor of 1 and 2, perhaps with the negative bit."""
    if request.param == "real":
        torch = pytest.importorskip("torch")

        def real(negated=False):
            parts = torch.tensor([1j, 2j], dtype=torch.complex128)
            return parts.conj().imag if negated else parts.imag.clone()

        return real

    def increment_version(tensor):
        tensor._version += 1

    def stand_in(negated=False):
        made = Tensor()
        made.negated = negated
        return made

    module = ModuleType("torch")
    module.Tensor = Tensor
    module.autograd = SimpleNamespace(graph=SimpleNamespace(increment_version=increment_version))
    monkeypatch.setitem(sys.modules, "torch", module)
    return stand_in


def test_a_tensor_with_the_negative_bit_is_refused(tensor):
    assert total(tensor()) == total(tensor()) == 3
    with pytest.raises(ArgumentError, match="resolve_neg"):
        total(tensor(negated=True))


def test_each_write_of_a_tensor_moves_its_version(tensor):
    made, x, out = copy_into.with_settings(), tensor(), tensor()
    for call in made, made, made.reference, made.compile(x, out):
        for count, writes in (2, True), (2, True), (0, False), (0, False), (3, True), (3, True):
            if count != 2 and call not in (made, made.reference):
                continue
            before = out._version
            try:
                call(x, out=out, count=count)
            except KernelFault:
                assert count == 3
            assert (x._version, out._version > before) == (0, writes)


def test_autograd_notices_a_write():
    torch = pytest.importorskip("torch")
    for _ in range(2):
        result = torch.ones(2, dtype=torch.float64, requires_grad=True).exp()
        copy_into(np.zeros(2), result.detach())
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            result.sum().backward()
    with torch.inference_mode():
        copy_into(np.zeros(2), out := torch.ones(2, dtype=torch.float64))
    assert out.tolist() == [0, 0]
    assert total(torch.nn.Parameter(torch.ones(2), requires_grad=False)) == 2
    assert total(torch.ones(0)) == 0
    with pytest.raises(ArgumentError, match=r"with shape \(\)"):
        total(torch.tensor(1.0))


def test_a_replayed_call_on_a_gpu_moves_the_version_too():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    x, out = torch.ones(2, device="cuda"), torch.zeros(2, device="cuda")
    for _ in range(4):
        before = out._version
        copy_into(x, out)
        assert x._version == 0 and out._version > before


def test_a_view_of_a_tensor_shares_its_version():
    torch = pytest.importorskip("torch")
    views = kernel(lambda x: (x, x[1:], x[::-1]))
    for _ in range(2):
        whole, tail, backward = views(x := torch.ones(4, dtype=torch.float64)[1:])
        before = x._version
        copy_into(np.array([5.0, 6.0]), tail)
        assert whole is x
        assert (x.tolist(), x._version > before) == ([1, 5, 6], True)
        assert not backward.flags.writeable


def test_a_tensor_with_a_tangent_is_refused():
    torch = pytest.importorskip("torch")
    forward = pytest.importorskip("torch.autograd.forward_ad")
    with forward.dual_level():
        assert total(torch.ones(2)) == 2
        with pytest.raises(ArgumentError, match="tangent"):
            total(forward.make_dual(torch.ones(2), torch.ones(2)))
