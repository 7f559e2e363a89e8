import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import invoke

FOLDER = Path(__file__).parents[2] / "completions"
# Each prints what its shell offers for the line in $LINE.
DRIVERS = {
    "bash": 'source "$SCRIPTS/kernelctl.bash"; COMP_LINE=$LINE COMP_POINT=${#LINE}; _kernelctl; '
    'printf "%s\\n" "${COMPREPLY[@]}"',
    # zsh completes only on a terminal, so another zsh types the line and then has it printed.
    "zsh": r"""
        zmodload zsh/zpty
        zpty inner zsh -f -i
        zpty -w inner 'fpath=($SCRIPTS $fpath); autoload -U compinit; compinit -u -D'
        zpty -w inner 'show() { print -r -- "<${${(z)BUFFER}[-1]}>done"; exit }; zle -N show'
        zpty -w inner 'bindkey ^G show; PS1=ready$((1 + 1))'
        zpty -r inner screen '*ready2*'
        zpty -w -n inner "$LINE"$'\t\a'
        zpty -r inner screen '*>done*'
        print -r -- ${${screen##*<}%%>done*}
    """,
    "fish": 'source "$SCRIPTS/kernelctl.fish"; complete -C "$LINE"',
}


def test_the_scripts_are_current(tmp_path):
    assert invoke("completion", "--into", tmp_path).code == 0
    made, kept = ({x.name: x.read_text() for x in where.iterdir()} for where in (tmp_path, FOLDER))
    assert made == kept, "run: kernelctl completion --into completions"


@pytest.mark.parametrize("shell", DRIVERS)
def test_a_shell_offers_the_right_words(shell, tmp_path, cache_dir):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    launcher = tmp_path / "kernelctl"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m kernelctl "$@"\n')
    launcher.chmod(0o755)
    (tmp_path / "mine.toml").touch()
    entry = invoke("compile", "dot", "--json").json["kernels"][0]["id"]
    environment = {
        **os.environ,
        "TERM": "xterm",
        "HOME": str(tmp_path),
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "PYTHONPATH": str(FOLDER.parent),
        "SCRIPTS": str(FOLDER),
    }
    expected = {
        "ru": ["run"],
        "run sax": ["saxpy"],
        "run min": ["mine.toml"],
        "run saxpy --ch": ["--check"],
        "compile --threads 2 dot --emit ll": ["llvm"],
        "cache pr": ["prune"],
        f"cache inspect {entry[:6]}": [entry],
    }
    for line, words in expected.items():
        offered = subprocess.check_output(
            [shell, "-c", DRIVERS[shell]],
            cwd=tmp_path,
            env={**environment, "LINE": f"kernelctl {line}"},
            text=True,
            timeout=300,
        )
        assert [row.partition("\t")[0] for row in offered.splitlines()] == words, line
