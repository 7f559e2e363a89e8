"""However a kernel is written down and saved, it has one definition."""

import textwrap

import numpy as np
import pytest

import kernelctl
from kernelctl import CompileError
from kernelctl.ir.identity import outline
from tests.support.cli import invoke
from tests.support.language_files import FORMS, load_text, lowered, without_marks

HELPERS = """\
def shifted(value, by=1):
    if value < 0:
        return -value
    return value + by"""
BODY = """\
größte = -math.inf  # ünïcode, before a column that counts
for i in prange(n):
    for j in range(m):
        grid[j, i] += shifted(count)
    größte = max(größte, np.sqrt(x[i]))
return größte, big"""


def indented(file, body, helpers):
    if file.endswith(".toml"):
        return FORMS[file](*(textwrap.indent(x, "      ") for x in (body, helpers)))
    head, at, definition = FORMS[file](body, helpers).partition("@kernel")
    return f"{head}if True:\n{textwrap.indent(at + definition, '  ')}"


def changed(change):
    return lambda file, body, helpers: change(FORMS[file](body, helpers))


SAVINGS = {
    "plain": changed(str),
    "byte-order mark": changed(lambda text: "\ufeff" + text),
    "crlf": changed(lambda text: text.replace("\n", "\r\n")),
    "both": changed(lambda text: "\ufeff" + text.replace("\n", "\r\n")),
    "tabs": changed(lambda text: text.replace("    ", "\t")),
    "trailing spaces": changed(lambda text: text.replace("\n", "  \n")),
    "blank lines": changed(lambda text: text.replace("\n", "\n\n")),
    "no last newline": changed(str.rstrip),
    "line separator in a comment": changed(lambda text: "# a\u2028b\x85c\n" + text),
    "indented": indented,
}


def meaning(kernel):
    definition = lowered(kernel)
    return outline(definition).text, definition.settings


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("file", FORMS)
def test_each_form_and_saving_gives_the_same_definition(tmp_path, file, saving):
    clean = load_text(tmp_path / "tested.toml", FORMS["tested.toml"](BODY, HELPERS))
    saved = load_text(tmp_path / file, SAVINGS[saving](file, BODY, HELPERS))
    assert meaning(saved) == meaning(clean)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("file", FORMS)
def test_each_saving_keeps_errors_in_place(tmp_path, file, saving):
    wrong = BODY.replace("np.sqrt(x[i])", "«zzz»")
    text, place = without_marks(SAVINGS[saving](file, wrong, HELPERS))
    with pytest.raises(CompileError) as caught:
        lowered(load_text(tmp_path / file, text))
    assert caught.value.span[1:] == place
    line, carets = caught.value.excerpt.split("\n")
    assert (line[carets.index("^") :], carets.strip()) == ("zzz)", "^^^")


def test_a_changed_body_is_another_definition(tmp_path):
    first, second = (
        load_text(tmp_path / "tested.toml", FORMS["tested.toml"](body, HELPERS))
        for body in (BODY, BODY.replace("+=", "-="))
    )
    assert meaning(first) != meaning(second)


def test_both_forms_share_a_cache_entry(tmp_path, cache_dir):
    toml, python = (load_text(tmp_path / x, FORMS[x](BODY, HELPERS)).compile() for x in FORMS)
    assert (toml.cached, python.cached) == (False, True)
    assert (toml.debug_info.lang_tag, python.debug_info.lang_tag) == ("toml", "python")


@pytest.mark.parametrize("name", ["my kernel", "élan 核", "a.b-c", "50% [x] {y}", "a:b", "2d"])
@pytest.mark.parametrize("file", FORMS)
def test_odd_paths(tmp_path, file, name):
    path = tmp_path / name / file.replace("tested", name)
    path.parent.mkdir()
    path.write_text(FORMS[file]("return x[n - count]", arguments={"x": "f32[n]", "count": "int"}))
    assert kernelctl.load(path)(np.arange(3, dtype=np.float32), 1) == 2
    result = invoke("run", path, "n=3", "count=0")
    assert result.code == 4
    assert f"{path}:" in result.err


@pytest.mark.parametrize("file", FORMS)
def test_a_suffix_in_capitals(tmp_path, file):
    path = tmp_path / file.upper()
    path.write_text(FORMS[file]("return count", arguments={"count": "int"}))
    assert kernelctl.load(path)(3) == kernelctl.load(tmp_path)(3) == 3
    assert invoke("inspect", path).code == 0


@pytest.mark.parametrize("line", [1, 2, 4, 9000])
@pytest.mark.parametrize("text", ["# µm", "a='µm'"])
@pytest.mark.parametrize("file", FORMS)
def test_a_byte_of_another_encoding_has_its_place(tmp_path, file, text, line):
    with pytest.raises(CompileError, match=r"not UTF-8.* 0xb5") as caught:
        load_text(tmp_path / file, ("#\r\n" * (line - 1) + text).encode("cp1252"))
    error = caught.value
    assert (error.line, error.column, error.hint) == (line, text.index("µ") + 1, "save it as UTF-8")


def test_python_may_declare_its_encoding(tmp_path):
    text = "# coding: cp1252\n" + FORMS["tested.py"]("return 1  # µm", arguments={})
    assert load_text(tmp_path / "tested.py", text.encode("cp1252"))() == 1


def test_a_function_without_source_says_so():
    scope = {}
    exec("def typed_in(x): return x", scope)
    with pytest.raises(CompileError, match="source of 'typed_in' cannot be found"):
        kernelctl.kernel(scope["typed_in"])(1)


def test_lambdas_on_one_line_are_told_apart():
    double, square = kernelctl.kernel(lambda v: v + v), kernelctl.kernel(lambda v: v * v)
    assert (double(5), square(5)) == (10, 25)


def test_text_annotations_see_the_dimensions_around_them():
    (rows,) = kernelctl.dims("rows")
    width = 3

    @kernelctl.kernel
    def first(x: "kernelctl.f32[rows + 1, width]") -> "int":
        return rows

    assert str(first.signature.parameters[0].type) == f"f32[rows + 1, {width}]"
    assert first(np.zeros((5, 3), np.float32)) == 4
