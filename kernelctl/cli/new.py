"""`kernelctl new`."""

import os
import re
from keyword import iskeyword
from string import Template
from typing import Annotated

import typer

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.options import FORMAT_OPTIONS, Options
from kernelctl.errors import ArgumentError

app = new_app()

_PYTHON = '''\
import math

from kernelctl import dims, f32, kernel, prange

m, n = dims("m", "n")


# The example gives the sizes and inputs that the command line leaves out.
@kernel(example={"m": 200, "n": 300, "x": "uniform(-4, 4)"})
def $name(x: f32[m, n], out: f32[m]):
    """Euclidean norm of each row."""
    for i in prange(m):
        total = 0.0
        for j in prange(n):
            total += x[i, j] * x[i, j]
        out[i] = math.sqrt(total)
'''
_TOML = """\
name = "$name"
doc = "Euclidean norm of each row."
body = '''
for i in prange(m):
    total = 0.0
    for j in prange(n):
        total += x[i, j] * x[i, j]
    out[i] = math.sqrt(total)
'''

[args] # in call order; a name in brackets declares a dimension
x = "f32[m, n]"
out = "f32[m]"

[settings]
fast_math = false

[example] # the sizes and inputs that the command line leaves out
m = 200
n = 300
x = "uniform(-4, 4)"
"""
_TEMPLATES = {".py": _PYTHON, ".toml": _TOML}
_TAKEN = ("math", "dims", "f32", "kernel", "prange", "m", "n")


@command(app, "new", shared=FORMAT_OPTIONS, examples=["new row_norms.toml", "new row_norms.py"])
def new(
    options: Options,
    path: Annotated[
        str, typer.Argument(metavar="FILE", help="A .py or .toml file that does not exist yet.")
    ],
) -> None:
    """Write a working kernel to start from."""
    import shlex

    stem, suffix = os.path.splitext(os.path.basename(path))
    if suffix not in _TEMPLATES:
        raise ArgumentError(f"a kernel's file ends in .py or .toml, and {path} does not")
    name = re.sub(r"\W+", "_", stem, flags=re.ASCII).strip("_")
    if not name.isidentifier() or iskeyword(name) or name in _TAKEN:
        name = f"my_{name or 'kernel'}"
    _create(path, Template(_TEMPLATES[suffix]).substitute(name=name))
    advice = f"Wrote {path}. Try: kernelctl run {shlex.quote(path)} --check"
    output.emit({"file": path, "name": name}, [advice])


def _create(path: str, text: str) -> None:
    try:
        file = open(path, "x", encoding="utf-8")  # noqa: SIM115 (closed below)
    except FileExistsError:
        raise ArgumentError(f"{path} already exists", hint="choose another name") from None
    try:
        with file:
            file.write(text)
    except BaseException:
        os.unlink(path)
        raise
