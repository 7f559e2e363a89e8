"""Makes a shared library with the system's linker, since llvmlite has none."""

import os
import shlex
import shutil
import subprocess
import tempfile

from kernelctl.errors import ArgumentError, TargetUnavailable
from kernelctl.targets.cpu.machine import host_architecture


def find_linker(architecture: str | None = None) -> str | None:
    """The command of a C compiler that links for `architecture`, by default this machine's."""
    names = [f"{architecture}-linux-gnu-gcc"]
    if architecture in (None, host_architecture()):
        if chosen := os.environ.get("CC", "").strip():
            return chosen if shutil.which(chosen.split()[0]) else None
        names = ["cc", "gcc", "clang"]
    path = next(filter(None, map(shutil.which, names)), None)
    return path and shlex.quote(path)


def require_linker(architecture: str) -> str:
    if linker := find_linker(architecture):
        return linker
    if architecture != host_architecture():
        remedy = f"install {architecture}-linux-gnu-gcc"
    else:
        remedy = "correct or unset CC" if os.environ.get("CC") else "install gcc or clang"
    raise TargetUnavailable(
        f"a shared library needs a linker for {architecture}, and none was found",
        hint=f"{remedy}, or use --emit obj and link elsewhere",
    )


def link_shared(linker: str, code: bytes) -> bytes:
    with tempfile.TemporaryDirectory(prefix="kernelctl-") as folder:
        source, output = os.path.join(folder, "kernels.o"), os.path.join(folder, "kernels.so")
        try:
            with open(source, "wb") as file:
                file.write(code)
        except OSError as error:
            hint = "linking needs room for temporary files, and TMPDIR chooses their folder"
            raise ArgumentError(f"cannot write {source}: {error.strerror}", hint=hint) from None
        # The pool's threads never end, so `dlclose` must leave their code in place.
        options = ["-shared", "-Wl,-z,nodelete", "-o", output, source, "-pthread", "-lm"]
        try:
            command = [*shlex.split(linker), *options]
            subprocess.run(command, capture_output=True, text=True, errors="replace", check=True)
            with open(output, "rb") as file:
                return file.read()
        except (subprocess.CalledProcessError, OSError, ValueError) as error:
            detail = str(getattr(error, "stderr", None) or error).strip()
            raise TargetUnavailable(
                f"{linker} could not link the library: {detail}",
                hint="it needs the C library's development files, such as libc6-dev, "
                f"and room in {os.path.dirname(folder)}",
            ) from error
