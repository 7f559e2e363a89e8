"""Digests of the helpers and constants that a kernel uses, so that the cache can name a change."""

import ast
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from kernelctl.frontend.source.guards import Hidden
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Contents, Namespace, UserClass
from kernelctl.language.source import Mapped


def dependencies_of(kernel: ParsedFunction, given: Mapping[str, Any]) -> dict[str, str]:
    """Keys are "helper NAME" and "constant NAME". Layout and comments make no difference."""
    digests: dict[str, Any] = {}
    seen: set[Any] = {kernel}
    pending = [*_outer_names(kernel), *given.items()]
    for name, symbol in pending:
        if isinstance(symbol, UserClass):
            members = () if symbol in seen else (symbol.members | symbol.properties).items()
            pending += [(f"{symbol.name}.{member}", x) for member, x in members]
            seen.add(symbol)
        elif isinstance(symbol, Namespace):
            pending += [(name, symbol.cls)] if symbol.cls else []
            pending += [(f"{name}.{member}", x) for member, x in symbol.members.items()]
        elif isinstance(symbol, Contents):
            pending += [(name, x) for x in (*symbol.leaves.values(), *symbol.hosts.values())]
        elif isinstance(symbol, Mapped):
            pending.append((name, symbol.function))
        elif isinstance(symbol, ParsedFunction) and symbol not in seen:
            seen.add(symbol)
            pending += _outer_names(symbol)
            digests.setdefault(f"helper {symbol.name}", sha256()).update(_syntax(symbol))
        elif data := _data(symbol):
            digests.setdefault(f"constant {name}", sha256()).update(data)
    return {key: digests[key].hexdigest()[:16] for key in sorted(digests)}


def _outer_names(function: ParsedFunction) -> list[tuple[str, Any]]:
    used = {node.id for node in function.nodes if type(node) is ast.Name} - function.local_names
    return [(name, function.names[name]) for name in sorted(used) if name in function.names]


def _syntax(function: ParsedFunction) -> bytes:
    def shallow(value: Any) -> Any:
        if isinstance(value, list):
            return [shallow(item) for item in value]
        if isinstance(value, int):
            return hex(value)  # decimal text has a length limit
        return type(value).__name__ if isinstance(value, ast.AST) else value

    nodes = [[shallow(x) for _, x in ast.iter_fields(node)] for node in function.nodes]
    parameters = [(x.arg, _data(function.defaults.get(x.arg))) for x in function.parameters]
    return ascii((parameters, shallow(function.tree.body), nodes)).encode()


def _data(symbol: Any) -> bytes:
    if isinstance(symbol, Hidden):
        return f"{symbol.type} {symbol.layout.value}".encode()
    if hasattr(symbol, "tobytes"):
        return f"{symbol.dtype}{symbol.shape}".encode() + symbol.tobytes()
    if isinstance(symbol, tuple):
        parts = [_data(item) for item in symbol]
        return b"(" + b",".join(parts) + b")" if any(parts) else b""
    if isinstance(symbol, int):
        return f"{type(symbol).__name__} {symbol:x}".encode()
    return ascii(symbol).encode() if isinstance(symbol, float | str | range | slice) else b""
