"""One kernel's text in each source form, and its lowering."""

import textwrap

import kernelctl
from kernelctl.frontend.lowering.kernel import lower
from kernelctl.runtime.binding import specialise

ARGUMENTS = {"x": "f32[n]", "grid": "i32[m, n]", "big": "u64", "count": "int"}


def as_toml(body, helpers="", arguments=ARGUMENTS):
    listed = "".join(f'{name} = "{type}"\n' for name, type in arguments.items())
    return f"# A kernel.\nhelpers = '''\n{helpers}\n'''\nbody = '''\n{body}\n'''\n[args]\n{listed}"


def as_python(body, helpers="", arguments=ARGUMENTS):
    listed = ", ".join(f"{name}: {type}" for name, type in arguments.items())
    imports = "import math\nimport numpy as np\nfrom kernelctl import *\nm, n = dims('m', 'n')"
    indented = textwrap.indent(body, "    ")
    return f"{imports}\n{helpers}\n@kernel\ndef tested({listed}):\n{indented}\n"


FORMS = {"tested.toml": as_toml, "tested.py": as_python}


def load_text(path, text):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return kernelctl.load(path)


def lowered(kernel):
    return lower(kernel.source, specialise(kernel), kernel.settings)


def without_marks(text):
    """The text with its « and » removed, then the line, column and end column between them."""
    before, _, rest = text.partition("«")
    marked, _, after = rest.partition("»")
    column = len(before.rpartition("\n")[2]) + 1
    return before + marked + after, (before.count("\n") + 1, column, column + len(marked))
