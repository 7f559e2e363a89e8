"""The rules of docs/architecture.md that a program can check."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import kernelctl
from kernelctl.ir.gpu import Capabilities
from kernelctl.passes.cpu.pipeline import CPU_PASSES
from kernelctl.passes.gpu.pipeline import gpu_passes
from kernelctl.passes.gpu.state import Decisions

PACKAGE = Path(kernelctl.__file__).parent
# Each may import those before it.
LAYERS = [
    *(
        "version",
        "lazy",
        "errors",
        "ir",
        "language",
        "boundary",
        "library",
        "frontend",
        "reference",
    ),
    *(
        "analysis",
        "transforms",
        "passes",
        "targets",
        "cache",
        "runtime",
        "numba",
        "inputs",
        "checking",
    ),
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


def test_only_a_pipeline_imports_a_pass():
    steps = (*CPU_PASSES, *gpu_passes(Decisions(Capabilities())))
    homes = {getattr(step.run, "func", step.run).__module__ for step in steps}
    wrong = [
        (path, name)
        for layer, path, nodes in SOURCES
        if layer == "passes" and not path.endswith("pipeline.py")
        for name in imported(nodes)
        if name.startswith("kernelctl.passes.") and {name, name.rpartition(".")[0]} & homes
    ]
    assert wrong == []


# Named numbers that are no tuning: they follow from the arithmetic, from what the language or a
# diagnostic promises, or from the shape of the code that the pass writes.
UNTUNABLE = {
    "passes/common/compare_squares.py": {"_MARGIN"},
    "passes/checking/rounding.py": {"_ULPS", "_FAST_ULPS", "_GOLDEN"},
    "passes/common/conflicts.py": {"_MARGIN"},
    "passes/common/hoist_checks.py": {"_TAME"},
    "passes/cpu/convert_narrowly.py": {"_NARROW"},
    "passes/cpu/divide_lanes.py": {"_EXACT", "_SHIFTER"},
    "passes/gpu/local_arrays.py": {"_MODEST_EXTENT"},
    "passes/cpu/split_windows.py": {"_TAME", "_STEEPEST"},
    "passes/gpu/quick_maths.py": {"_TINY", "_HUGE", "_ENOUGH_BITS", "_ROUNDING"},
    "passes/gpu/reuse.py": {"_SIDE", "_RUN"},
    "passes/gpu/segments.py": {"_COPIES"},
    "transforms/compensated_sums.py": {"_RUN"},
    "transforms/overflow_tests.py": {"_ELEMENT", "_LONG"},
    "transforms/widen_values.py": {"_SMALL_STEP", "_NARROW"},
}


def is_numeric(node):
    parts = [x for x in ast.walk(node) if isinstance(x, ast.expr)]
    leaves = [x for x in parts if not isinstance(x, ast.Tuple | ast.BinOp | ast.UnaryOp)]
    return bool(leaves) and all(
        isinstance(x, ast.Constant) and type(x.value) in (int, float) for x in leaves
    )


def test_a_pass_takes_its_thresholds_from_the_machine_or_the_limits():
    """This sees named constants, and not a number that is written where it is used."""
    found = {}
    for layer, path, (module, *_) in SOURCES:
        if layer in ("passes", "transforms") and path != "transforms/limits.py":
            for node in module.body:
                if isinstance(node, ast.Assign) and is_numeric(node.value):
                    names = (x.id for x in ast.walk(node.targets[0]) if isinstance(x, ast.Name))
                    found.setdefault(path, set()).update(names)
    assert found == UNTUNABLE


def circle_among(modules):
    """Modules that import each other, if any do. Imports in functions or for types count too."""
    graph = {
        module: {x if x in modules else x.rpartition(".")[0] for x in imported(nodes)} - {module}
        for module, nodes in modules.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_no_modules_import_each_other_in_a_circle():
    modules = {
        f"kernelctl/{path[:-3]}".removesuffix("/__init__").replace("/", "."): nodes
        for _, path, nodes in SOURCES
    }
    assert circle_among(modules) is None
    late = ast.parse("def f():\n    from kernelctl.runtime import kernel")
    modules["kernelctl.runtime.binding"] = list(ast.walk(late))
    assert "kernelctl.runtime.binding" in circle_among(modules)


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
