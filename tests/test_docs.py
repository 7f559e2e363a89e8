"""Every example of the README and docs/ runs, and every link leads somewhere.

A page's `python` and `sh` blocks run in order in one empty folder. A comment on the line before a
block can make it a file (`<!-- file: NAME -->`), or name a target or program that it needs
(`<!-- needs: NAME -->`).
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from kernelctl.targets import get_target, target_names

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- (file|needs): (\S+) -->\n)?```(\w*)\n(.*?)^```$", re.M | re.S)


def is_present(need):
    if need in target_names():
        return get_target(need).unavailable() is None
    return shutil.which(need) is not None


def program_of(page):
    """One script, so that Python blocks share their names and kernels have a source file."""
    parts = []
    for directive, subject, language, text in BLOCK.findall(page.read_text()):
        if directive == "file":
            step = f"_write({subject!r}, {text!r})"
        elif directive == "needs" and not is_present(subject):
            continue
        elif language == "python":
            parts.append(text)
            continue
        elif language == "sh":
            step = f"_run(['bash', '-eo', 'pipefail', '-c', {text!r}], check=True)"
        else:
            continue
        # A worker process that an example starts imports this script again.
        parts.append(f"if __name__ == '__main__':\n    {step}\n")
    return "\n".join([PRELUDE, *parts]) if parts else None


PRELUDE = """
from pathlib import Path as _Path
from subprocess import run as _run

def _write(name, text):
    _Path(name).parent.mkdir(parents=True, exist_ok=True)
    _Path(name).write_text(text)
"""


def has_examples(page):
    return any(block[2] in ("python", "sh") for block in BLOCK.findall(page.read_text()))


@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, cache_dir):
    program = program_of(page)
    if program is None:
        pytest.skip("each example needs something that is not here")
    script, folder = tmp_path / "page.py", tmp_path / "folder"
    script.write_text(program)
    folder.mkdir()
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env={**os.environ, "PATH": path, "KERNELCTL_TARGET": "cpu"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text()))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text()), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]


def test_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
