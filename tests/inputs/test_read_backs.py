import pytest

from kernelctl import load
from kernelctl.inputs.planning import arrays_read_first
from kernelctl.ir.signature import Specialisation
from kernelctl.runtime.compilation import define

FILL_ROW = "for i in range(m):\n  for j in range(n):\n    out[i, j] = 0\n"
USE_ROW = "  for k in range(n):\n    out[i, k] *= 2"


@pytest.mark.parametrize(
    ("body", "is_input"),
    [
        ("out[0, 0] += 1", True),
        ("out[0, 0] = 1\nout[0, 0] += 1", False),
        ("out[0, 0] = 1\nout[0, 1] += 1", True),
        (FILL_ROW + USE_ROW, False),
        (FILL_ROW + "  for p in range(3):\n    for k in prange(n):\n      out[i, k] += p", False),
        (FILL_ROW + "out[at, at] += 1", False),
        (FILL_ROW + "  out[i - 1, 0] += 1", True),
        (FILL_ROW.replace("range(n)", "range(1, n)") + USE_ROW, True),
        (FILL_ROW.replace("range(n)", "range(0, n, 2)") + USE_ROW, True),
        (FILL_ROW.replace("range(n)", "range(i)") + "out[at, at] += 1", True),
        (FILL_ROW.replace("out[i, j]", "if j != at: out[i, j]") + USE_ROW, True),
        (FILL_ROW.replace("out[i, j]", "if j == at: break\n    out[i, j]") + USE_ROW, True),
        (FILL_ROW.replace("out[i, j]", "if j == at: continue\n    out[i, j]") + USE_ROW, True),
        (FILL_ROW.replace("out[i, j]", "out[j, j]") + "out[0, 1] += 1", True),
        ("for i in range(m):\n  out[0, 0] = i\nout[0, 0] += 1", True),
        ("if at: out[0, 0] = 1\nelse: out[0, 0] = 2\nout[0, 0] += 1", False),
        ("while at < 3:\n  out[0, at] = 1\n  at += 1\n  out[0, at] += 1", True),
        ("u, v = out, x\nfor i in range(at):\n  u[0, 0] = v[0, 0]\n  u, v = v, u", True),
    ],
)
def test_an_array_is_an_input_unless_every_read_follows_a_write(tmp_path, body, is_input):
    path = tmp_path / "k.toml"
    path.write_text(f"body = '''\n{body}\n'''\n[args]\nat='int'\nx='f32[m, n]'\nout='f32[m, n]'")
    assert ("out" in arrays_read_first(define(load(path), Specialisation()))) == is_input
