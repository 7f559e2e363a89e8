"""The one file format of the cache and its bundles.

    kernelctl KIND VERSION CHECKSUM     the checksum is the SHA-256 of the next line
    {...}                               a JSON header, with the SHA-256 of the payload
    payload

The header can be checked without reading the payload, which keeps listing cheap.
"""

import hashlib
import json
from typing import Any, BinaryIO

FORMAT = 1
_LONGEST_FIRST_LINE = 128


class Damaged(ValueError):
    """A file is not what this release wrote. The message says how, as in "its header is cut"."""


def seal(kind: str, header: dict[str, Any], payload: bytes = b"") -> bytes:
    line = json.dumps({**header, "payload": _checksum(payload)}).encode() + b"\n"
    return f"kernelctl {kind} {FORMAT} {_checksum(line)}\n".encode() + line + payload


def read_header(kind: str, file: BinaryIO) -> dict[str, Any]:
    words = file.readline(_LONGEST_FIRST_LINE).decode("latin-1").split(" ")
    if len(words) != 4 or words[:2] != ["kernelctl", kind]:
        raise Damaged(f"it is not a kernelctl {kind} file")
    if words[2] != str(FORMAT):
        raise Damaged(f"it has format {words[2]!r}, and this release reads format {FORMAT}")
    line = file.readline()
    if words[3] != f"{_checksum(line)}\n":
        raise Damaged("its header is cut short or altered")
    try:
        return {**json.loads(line)}
    except (TypeError, ValueError, RecursionError) as error:
        raise Damaged("its header is not a JSON object") from error


def unseal(kind: str, file: BinaryIO) -> tuple[dict[str, Any], bytes]:
    header = read_header(kind, file)
    payload = file.read()
    if header.pop("payload", None) != _checksum(payload):
        raise Damaged("its contents are cut short or altered")
    return header, payload


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
