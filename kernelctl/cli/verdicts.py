"""What `run` says of a check: its record, its notes and its failures."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from kernelctl.cli.failures import CheckFailed
from kernelctl.cli.run_tables import Record
from kernelctl.errors import KernelError
from kernelctl.inputs.sizes import format_sizes

if TYPE_CHECKING:
    from kernelctl.checking.cases import Verdict


def verdict_record(verdict: "Verdict") -> Record:
    """The top level is of the case that failed, if one did."""
    cases = [verdict._replace(others=()), *verdict.others]
    records = [_case_record(case) for case in cases]
    return {
        **next((record for record in records if not record["passed"]), records[0]),
        "shrunk": verdict.shrunk,
        "cases": records,
        "unreached": [{"file": file, "line": line} for file, line in _unreached_lines(verdict)],
    }


def _case_record(case: "Verdict") -> Record:
    return {
        "passed": case.passed,
        "against": case.against,
        "sizes": case.sizes,
        "values": case.values or None,
        "race": case.race and case.race.message,
        "outputs": {
            item.name: {key: value for key, value in item._asdict().items() if key != "name"}
            for item in case.comparisons
        },
    }


def _unreached_lines(verdict: "Verdict") -> list[tuple[str, int]]:
    return list(dict.fromkeys((span.file, span.line) for span in verdict.unreached))


def notices_of(verdict: "Verdict") -> Iterator[str]:
    yield from verdict.notices
    for file, places in groupby(_unreached_lines(verdict), lambda place: place[0]):
        lines = [str(line) for _, line in places]
        named = f"line{'s' * (len(lines) > 1)} {', '.join(lines)} of {file}"
        yield f"no input reached {named} in plain Python; give inputs that do, to check it all"


def failures_of(name: str, verdict: "Verdict") -> Iterator[KernelError]:
    from kernelctl.checking.plan import VARIED_HINT

    for case in (verdict, *verdict.others):
        inputs = f"{format_sizes(case.sizes)} {case.values}".strip()
        where = f", with {inputs}" if inputs and (case.shrunk or case is not verdict) else ""
        hint = VARIED_HINT if case.values else None
        if race := case.race:
            hints = "; ".join(filter(None, (race.hint, hint)))
            yield CheckFailed(f"{name} has a {race.message}{where}", race.span, hints)
        if case.unfinished:
            yield CheckFailed(
                f"{name} could not be checked{where}: {case.unfinished.message}",
                hint="give smaller sizes, or a longer --timeout",
            )
        for item in case.comparisons:
            if not item.passed:
                message = f"{name} does not match {case.against}{where}: {item.describe()}"
                yield CheckFailed(message, hint=hint)
