"""The rules of docs/architecture.md that a program can check."""

import ast
import subprocess
import sys
from pathlib import Path

import kernelctl

PACKAGE = Path(kernelctl.__file__).parent
# Each may import those before it.
LAYERS = [
    *("version", "lazy", "errors", "ir", "language", "library", "frontend", "reference"),
    *("analysis", "transforms", "passes", "targets", "cache", "runtime", "inputs", "checking"),
    *("report", "bench", "cli"),
]


def sources():
    """The layer, path and syntax nodes of each module below the package's front door."""
    for path in sorted(PACKAGE.rglob("*.py")):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if layer not in ("__init__", "__main__", "kernels"):
            yield layer, str(path.relative_to(PACKAGE)), list(ast.walk(ast.parse(path.read_text())))


SOURCES = list(sources())


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    wrong = [
        (path, name)
        for layer, path, nodes in SOURCES
        for name in imported(nodes)
        if name.startswith((".", "kernelctl."))
        and name.split(".")[1] not in LAYERS[: LAYERS.index(layer) + 1]
    ]
    assert wrong == []


def test_no_property_takes_a_lock_that_a_fork_could_inherit():
    users = [path for _, path, nodes in SOURCES if "functools.cached_property" in imported(nodes)]
    assert users == []


def test_only_the_front_end_and_the_reference_read_syntax():
    readers = {
        layer
        for layer, _, nodes in SOURCES
        if any(name.partition(".")[0] == "ast" for name in imported(nodes))
    }
    assert readers == {"frontend", "reference"}


def test_only_the_command_line_prints_or_exits():
    wrong = [
        (path, node.lineno)
        for layer, path, nodes in SOURCES
        for node in nodes
        if layer != "cli"
        and path != "targets/cpu/printing.py"  # a kernel's own `print`
        and isinstance(node, ast.Call)
        and ast.unparse(node.func) in ("print", "exit", "sys.exit", "SystemExit")
    ]
    assert wrong == []


def test_importing_the_library_loads_no_command_line_package():
    program = "import sys, kernelctl; print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    loaded = set(done.stdout.split())
    assert "kernelctl" in loaded
    assert not loaded & {"typer", "rich"}
