import pytest

from tests.support.cli import invoke


@pytest.mark.parametrize("name", ["norms.toml", "norms.py", "2 déjà-vu.py", "kernel.py"])
def test_a_new_kernel_passes_its_check(tmp_path, name):
    assert invoke("new", tmp_path / name).code == 0
    result = invoke("run", tmp_path / name, "m=3", "--check")
    assert result.code == 0, result.err


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "mine.py").write_text("precious")
    result = invoke("new", tmp_path / "mine.py")
    assert result.code == 2 and "already exists" in result.err
    assert (tmp_path / "mine.py").read_text() == "precious"


@pytest.mark.parametrize("name", ["kernel.c", "absent/kernel.py"])
def test_a_bad_name_exits_2(tmp_path, name):
    assert invoke("new", tmp_path / name).code == 2
    assert not list(tmp_path.iterdir())
