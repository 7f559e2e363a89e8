"""`kernelctl targets`."""

from typing import Any

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.options import FORMAT_OPTIONS, Options
from kernelctl.cli.output import Table
from kernelctl.errors import TargetUnavailable

app = new_app()


@command(app, "targets", shared=FORMAT_OPTIONS, examples=["targets", "targets --json"])
def targets(options: Options) -> None:
    """Show what can be compiled and run here, and what is missing."""
    from kernelctl.targets import device_names, target_names
    from kernelctl.targets.cpu.linking import find_linker
    from kernelctl.targets.cpu.threads import thread_count

    devices = device_names()
    names = [*target_names(), *devices]
    records = [{**_record(name), "device": devices.get(name)} for name in names]
    linker, threads = find_linker(), thread_count()
    words = {True: "yes", False: "no"}
    rows = [
        (x["name"], x["arch"], words[x["compiles"]], words[x["runs"]], x["missing"])
        for x in records
    ]
    columns = ("target", "arch", "compiles", "runs", "missing")
    blocks: list[output.Block] = [
        Table("", columns, rows, styles={"yes": "green", "no": "red"}),
        *(f"{name}: {device}" for name, device in devices.items()),
        f"Threads: {threads}",
        f"Linker for --emit so: {linker or 'none; install gcc or clang'}",
    ]
    output.emit({"targets": records, "linker": linker, "threads": threads}, blocks)


def _record(name: str) -> dict[str, Any]:
    from kernelctl.targets import get_target

    missing: str | None
    try:
        target = get_target(name)
    except TargetUnavailable as error:
        arch, missing = None, error.message
    else:
        arch, missing = target.arch, target.unavailable()
    compiles, runs = arch is not None, missing is None
    return {"name": name, "arch": arch, "compiles": compiles, "runs": runs, "missing": missing}
