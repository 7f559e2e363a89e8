"""A kernel's name stays on one line, wherever it came from."""

import pytest

from tests.support.cli import invoke


@pytest.mark.parametrize("command", ["run", "compile", "inspect"])
@pytest.mark.parametrize(
    ("stem", "lines"),
    [("k", 'name = "up\\ndown"'), ("k", 'settings.name = "up\\ndown"'), ("up\ndown", "")],
)
def test_a_line_break_is_spelt_out(tmp_path, command, stem, lines):
    path = tmp_path / f"{stem}.toml"
    path.write_text(f'body = "return 1"\n{lines}\n')
    result = invoke(command, path)
    assert result.code == 0 and r"up\ndown" in result.out
    assert "\n" in stem or "\ndown" not in result.out + result.err
