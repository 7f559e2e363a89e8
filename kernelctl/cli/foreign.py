"""The tables that `inspect` shows for a file that another compiler made."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernelctl.cli.inspection import count_of
from kernelctl.cli.output import Block, Table, format_bytes

Record = Mapping[str, Any]


def foreign_blocks(path: str, kind: str, kernels: Sequence[Record]) -> list[Block]:
    if not kernels:
        return [f"{path}: {kind} with no kernels or functions among its symbols"]
    architectures = ", ".join(dict.fromkeys(kernel["arch"] for kernel in kernels))
    is_host = all("parameters" not in kernel for kernel in kernels)
    count = count_of(len(kernels), "function" if is_host else "kernel")
    heading = f"{path}: {kind} for {architectures}, {count}"
    return [heading, *([_functions(kernels)] if is_host else map(_kernel, kernels))]


def _functions(functions: Sequence[Record]) -> Table:
    rows = [
        (x["resources"].get("code_bytes"), x["resources"].get("binding"), x["demangled_name"])
        for x in functions
    ]
    rows.sort(key=lambda row: (row[1] == "local", row[2]))
    return Table("", ("Bytes", "Binding", "Function"), rows, ("Bytes",))


def _kernel(kernel: Record) -> Table:
    rows = [("Entry point", kernel["entrypoint"])]
    rows += [_resource(name, value) for name, value in kernel["resources"].items()]
    parameters = [_parameter(x, kernel["entrypoint"]) for x in kernel.get("parameters", ())]
    rows.append(("Parameters", "\n".join(parameters) or "none"))
    return Table(kernel["demangled_name"], (), rows, styles={label: "cyan" for label, _ in rows})


def _resource(name: str, value: Any) -> tuple[str, str]:
    if name == "parameter_bytes":
        return "Parameter size", format_bytes(value)
    label = name.removesuffix("_bytes").replace("_", " ").capitalize()
    if name.endswith("_bytes"):
        return label, format_bytes(value)
    if isinstance(value, list):
        return label, (", " if name == "capabilities" else " x ").join(map(str, value))
    return label, "yes" if value is True else str(value)


def _parameter(parameter: Record, entrypoint: str) -> str:
    # nvcc numbers parameters after the whole mangled name.
    name = parameter.get("name", "").removeprefix(f"{entrypoint}_")
    what = parameter.get("type") or format_bytes(parameter["bytes"])
    details = [parameter["access"].replace("_", ", ")] if "access" in parameter else []
    details += [
        f"{key} {parameter[key]}" for key in ("set", "binding", "offset") if key in parameter
    ]
    return f"{name}{': ' if name else ''}{what}" + (f" ({', '.join(details)})" if details else "")
