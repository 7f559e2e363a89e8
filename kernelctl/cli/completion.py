"""`kernelctl completion`: scripts for bash, zsh and fish, made from the commands themselves."""

import os
import re
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.options import Options, parse_choice, text_option
from kernelctl.cli.shells import SHELLS, Candidates, Flag, Page
from kernelctl.errors import ArgumentError
from kernelctl.inputs.saving import save_bytes

app = new_app()


@command(
    app,
    "completion",
    shared=(),
    examples=["completion bash > kernelctl.bash", "completion --into completions"],
)
def completion(
    options: Options,
    shell: Annotated[
        str | None, typer.Argument(metavar="[bash|zsh|fish]", help="Print this shell's script.")
    ] = None,
    into: Annotated[
        str | None, text_option("--into", metavar="DIR", help="Write all three to this folder.")
    ] = None,
) -> None:
    """Print a script that completes commands, options and kernels."""
    if (shell is None) == (into is None):
        raise ArgumentError("name a shell, or give --into", hint="kernelctl completion bash")
    if shell is not None:
        _, render = SHELLS[parse_choice("the shell", shell, list(SHELLS))]
        output.write(render(pages()))
    if into is not None:
        os.makedirs(into, exist_ok=True)
        for name, render in SHELLS.values():
            save_bytes(os.path.join(into, name), render(pages()).encode())


def pages() -> list[Page]:
    from kernelctl.cli.application import root_command

    return list(_pages("", root_command()))


def _pages(path: str, node: Any) -> Iterator[Page]:
    names = node.list_commands(None) if hasattr(node, "list_commands") else []
    children = {name: node.get_command(None, name) for name in names}
    flags = [
        Flag(tuple(item.opts), item.help or "", None if item.is_flag else _candidates(item.metavar))
        for item in node.params
        if item.param_type_name == "option"
    ]
    flags.append(Flag(("-h", "--help"), "Show the help.", None))
    operands = [item.metavar or "" for item in node.params if item.param_type_name == "argument"]
    commands = {name: (child.help or "").partition("\n")[0] for name, child in children.items()}
    yield Page(path, commands, flags, _candidates(" ".join(operands)))
    for name, child in children.items():
        yield from _pages(f"{path} {name}".strip(), child)


def _candidates(metavar: str | None) -> Candidates:
    """A metavar's lower-case words stand for themselves, and some others for a known list."""
    from kernelctl.ir.settings import SETTING_NAMES
    from kernelctl.runtime.loading import bundled_names
    from kernelctl.targets import target_names

    parts = re.findall(r"[\w.=-]+", (metavar or "").replace("...", ""))
    kinds = {part.partition(".")[0] for part in parts}
    lists = {
        "KERNEL": bundled_names(),
        "REF": bundled_names(),
        "TARGET": target_names(),
        "KEY=VALUE": [f"{name}=" for name in SETTING_NAMES],
    }
    words = [word for part in parts for word in lists.get(part, [part] * part.islower())]
    return Candidates(
        tuple(dict.fromkeys(words)),
        files=bool(kinds & {"FILE", "PATH", "KERNEL", "REF"}),
        folders="DIR" in kinds,
        entries="ID" in kinds,
    )
