import numpy as np
import pytest

from kernelctl.errors import ArgumentError
from kernelctl.inputs.grammar import parse_value
from kernelctl.inputs.tables import open_table

CLEAN = [[1.5, -2, 3], [4, 5e-3, 6]]


def opened(tmp_path, content, options=""):
    path = tmp_path / "données brutes.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse_value("x", f"{path}{options}")


def read(tmp_path, content, dtype=np.float64, options=""):
    return opened(tmp_path, content, options).read(np.dtype(dtype), False)


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2,3\n4,5e-3,6\n",
        "1.5,-2,3\n4,5e-3,6",
        "1.5, -2,\t3\n4 , 5e-3 , 6\n",
        "1.5;-2;3\n4;5e-3;6\n",
        "1.5\t-2\t3\n4\t5e-3\t6\n",
        "   1.5     -2  3 \n     4   5e-3  6\n",
        "\ufeff1.5,-2,3\r\n4,5e-3,6\r\n",
        "1.5,-2,3\r4,5e-3,6\r",
        "a,b,c\n1.5,-2,3\n4,5e-3,6\n",
        "x1,x2,x3\n1.5,-2,3\n4,5e-3,6\n",
        'Run 7, on the 3rd floor\n\n"a, m";"b";"c"\n1.5;-2;3\n4;5e-3;6\n',
        "Results of run 2024\na b c\n1.5 -2 3\n4 5e-3 6\n",
        "Title,,\n,,\na,b,c\n1.5,-2,3\n,,\n4,5e-3,6\n,,\n",
        '"1.5","-2","3"\n"4","5e-3","6"\n',
        "# 1,2,3\n1.5,-2,3 # first\n\n% 7\n// 8\n4,5e-3,6\n\n\n",
        "1.5,-2,3,\n4,5e-3,6,\n",
        "1.5\t-2\t3\t\r\n4\t5e-3\t6\t\r\n",
        "1.5\t-2\t3\t# first\n4\t5e-3\t6\n",
        "\t1.5 -2 3\n\t4 5e-3 6\t\n",
        'Title\n""\na,b,c\n1.5,-2,3\n4,5e-3,6\n',
        "#1,2,3\n#NB: 1,2,3\n#X,Y,Z\n########\n1.5,-2,3\n#1E5,2,3\n#NAN,2,3\n4,5e-3,6\n",
        "Run 7, on the 3rd floor\n1.5,-2,3\n4,5e-3,6\n",
        "Results of the last run\n1.5 -2 3\n4 5e-3 6\n",
        "Title\n1.5,-2,3\n4,5e-3,6\n",
        "a,b,c\n1.5 -2 3\n4 5e-3 6\n",
        "1st,missing,Fe\nkg,m,\n1.5,-2,3\n4,5e-3,6\n",
        "sep=;\n1.5;\N{MINUS SIGN}2;+3\n4;5E-3;6.\n",
        "µm,°C,é\n1.5,-2,3\n4,5e-3,6\n".encode("cp1252"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, content):
    assert read(tmp_path, content).tolist() == CLEAN


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("1,5;2,5\n3,5;4,5\n", 1, "decimal comma"),
        ("a\tb\n1\t2\n3,5\t4\n", 3, "decimal comma"),
        ("1,5 2,5\n3,5 4,5\n", 1, "decimal comma"),
        ('"1,5","2"\n', 1, "decimal comma"),
        ("1\n2,5\n", 2, "decimal comma"),
        ("1;2\n3;9.000\n", 2, "thousands separator"),
        ("1,2,3\n4,,6\n", 2, "cell 2 is empty"),
        ("1\t2\t\n\t5\t6\n", 1, "cell 3 is empty"),
        ("a\tb\tc\n\t2\t3\n\t5\t6\n", 2, "cell 1 is empty"),
        ("a\tb\tc\n1\t2\t\n4\t5\t\n", 1, "every cell under 'c' is empty"),
        ("1\t\n\t4\n", 1, "cell 2 is empty"),
        ("1,,3\n4,5,6\n", 1, "cell 2 is empty"),
        ("1,2,\n4,5,6\n", 1, "cell 3 is empty"),
        (",a,b\n0,1,2\n1,,4\n", 3, "cell 2 is empty"),
        ('""\n1\n', 1, "cell 1 is empty"),
        ("a,b,c\n1,2,\n3,4,\n", 1, "every cell under 'c' is empty"),
        ("1,2,3\n\n4,5\n", 3, "has 2 cells, but line 1 has 3"),
        ("1 2\n3 4 5\n", 2, "has 3 cells"),
        ("1,x,3\n4,5,6\n", 1, "'x', which is not a number"),
        ("a,b\nNA,NA\n4,5\n", 2, "'NA'"),
        ("mass\nabout 1.5\n2\n", 2, "'about'"),
        ("1.5 kg\n2\n", 1, "'kg'"),
        ("1O\n2\n3\n", 1, "'1O'"),
        ("1,2\n3,#N/A\n", 2, "'#N/A'"),
        ("1\n#DIV/0!\n3\n", 2, "'#DIV/0!'"),
        ("1,2\n#NV,3\n4,5\n", 2, "'#NV'"),
        ("#N/D;3\n4;5\n", 1, "'#N/D'"),
        ("1\t2\n#¡DIV/0!\t#¿NOMBRE?\n", 2, "'#¡DIV/0!'"),
        ("1\n#ЗНАЧ!\n", 2, "'#ЗНАЧ!'"),
        ("1,2,\n########,3,\n", 2, "'########'"),
        ("1\n####\n3\n", 2, "'####'"),
        ("####\n2\n3\n", 1, "'####'"),
        ("mass\n##\n2\n", 2, "'##'"),
        ("1\r\n2\r\n########\r\n", 3, "'########'"),
        ("1\n#YOK\n3\n", 2, "'#YOK'"),
        ("1,2\n##,##\n3,4\n", 2, "'##'"),
        ("1,2\n#,3\n", 2, "'#'"),
        ("1,2\n####,\n3,4\n", 2, "'####'"),
        ("1,2\n####,#DIV/0!\n", 2, "'####'"),
        ("1 2\n#### 4\n5 6\n", 2, "'####'"),
        ("1 2\n#### ####\n5 6\n", 2, "'####'"),
        ("1\t2\n####\t####\n", 2, "'####'"),
        ("1\t####\n2\t####\n", 1, "'####'"),
        ("1, ####, 3\n2, ####, 4\n", 1, "'####'"),
        ("1 #### 3\n2 #### 4\n", 1, "'####'"),
        ("1\t#YOK\n2\t#YOK\n", 1, "'#YOK'"),
        ("0,1\n1.5,2.5\n3.5,4.5\n", 1, "names of the columns"),
        ("0\t1\t2\n7\t1.0\t9\n", 1, "names of the columns"),
        ("0\n1.5\n2.0\n", 1, "names of the columns"),
        ("Results\n0,1\n1.5,2.5\n", 2, "names of the columns"),
        ("0,1\nTrue,False\n", 1, "names of the columns"),
        ('"450","550.5"\n1,2\n', 1, "names of the columns"),
        (",0,1\n0,1.5,2.5\n", 1, "cell 1 is empty"),
        (",a,b\n0,1.5,2.5\n1,3.5,4.5\n", 1, "the rows' numbers"),
        ('"","V1"\n"1",5\n"2",6\n', 1, "the rows' numbers"),
        ("mass\n1,5\n2,5\n3,25\n", 2, "decimal comma"),
        ("mass (kg)\n1.234,5\n", 2, "decimal comma"),
        ("mass\n1 234\n2 345\n", 2, "thousands separator"),
        ("1,000.5\n2,000.25\n", 1, "thousands separator"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", 1, "2 names, but line 2 has 4 cells"),
        ("a,b,c\n1,2\n3,4\n", 1, "3 names, but line 2 has 2 cells"),
        ("a,b\n1\n2\n", 1, "2 names"),
        ("mass [kg]\n1 234\n", 2, "thousands separator"),
        ("a, b, c\n1, 2\n", 1, "3 names"),
        ("net mass;full height\n1\n", 1, "2 names"),
        ("a;b\n1,5\n", 1, "split by ';'"),
        ("a,b\nND,ND\n1,2\n", 2, "'ND'"),
        ("a,b\n.,.\n1,2\n", 2, "'.'"),
        ("a\nmissing\n1\n", 2, "'missing'"),
        ("1,2\n#NV,\n3,4\n", 2, "'#NV'"),
        ("a,b\n#NV,NA\n3,4\n", 2, "'#NV'"),
        ("1\t2\n3\t#NV\n", 2, "'#NV'"),
        ("1;2\n#YOK;3\n", 2, "'#YOK'"),
        ("1.#QNAN\n2\n", 1, "'1.#QNAN'"),
        ("0xFF\n2\n", 1, "'0xFF'"),
        ("Run 7\n1|2\n3|4\n", 2, "'1|2'"),
        ("[1, 2]\n[3, 4]\n", 1, "'[1'"),
        ("1,2\ntotal,3\n", 2, "'total'"),
        ("1,2\n3,1e999\n", 2, "'1e999'"),
        ("name,size\nant,1\nbee,2\n", 2, "'ant'"),
    ],
)
def test_what_is_ambiguous_is_an_error_with_its_line(tmp_path, content, line, cause):
    with pytest.raises(ArgumentError) as caught:
        read(tmp_path, content)
    assert cause in caught.value.message
    assert (caught.value.line, caught.value.file) == (line, str(tmp_path / "données brutes.csv"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "no row of numbers"), ("a,b\n", "no row"), ("1,2\n".encode("utf-16"), "not UTF-8")],
)
def test_a_file_without_numbers_says_so(tmp_path, content, cause):
    with pytest.raises(ArgumentError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("h,m\n1,05\n", [[1, 5]]),
        ("# h,m\n1,05\n", [[1, 5]]),
        ("450nm,550nm\nnV,nV\n1,2\n", [[1, 2]]),
        ("x\t\ty\n1\t2\n", [[1, 2]]),
        ("#NPTS 1\n1 2\n", [[1, 2]]),
        ("########\n#TIME\n1\n#END\n", [[1]]),
        ("Right triangles\n3,4\n", [[3, 4]]),
        ("Title,\n3,4\n", [[3, 4]]),
        ("x f(x,y)\n1 234\n", [[1, 234]]),
        ("f(x,y)\n1\n", [[1]]),
        ("001,002\n", [[1, 2]]),
        ("mass, kg\n#\n#-----\n#N=2\n#note\n#7\n1.5\n", [[1.5]]),
    ],
)
def test_narrow_tables_that_are_not_in_doubt(tmp_path, content, expected):
    assert read(tmp_path, content).tolist() == expected


def test_a_note_quotes_what_was_skipped(tmp_path):
    assert read(tmp_path, "a,b\nkg,m\n1,2\n").tolist() == [[1, 2]]
    (note,) = open_table(str(tmp_path / "données brutes.csv")).notes
    assert "has 2 columns of numbers from line 3, below 'a,b' and 'kg,m'; add :skiprows=2" in note


@pytest.mark.parametrize(
    ("content", "line", "doubt"),
    [
        ("0,1\n5,6\n", 1, "names of the columns"),
        ("0\n3\n5\n", 1, "names of the columns"),
        ("450,550\n0.5,0.25\n", 1, "names of the columns"),
        ("2023,2024\n17,19\n", 1, "names of the columns"),
        ("1,2\n,\n3,4\n", 2, "may be a row;"),
        ("1\t2\n\t\n", 2, "may be a row;"),
        ("1\n\n3\n", 2, "may be a row;"),
        ("1\n#\n3\n", 2, "may be a row;"),
        ("1\n#Error\n3\n", 2, "may be a row;"),
        ("1,2\n#n/a,4\n", 2, "may be a row;"),
        ("1,2\n#3,4\n5,6\n", 2, "may be a row;"),
        ("1\n2\n#YOK\n", 3, "may be a row;"),
        ("1,2\n%5,3\n", 2, "may be a row;"),
        ("%5\n1\n", 1, "may be a row;"),
        ("1 2\n//5 3\n", 2, "may be a row;"),
    ],
)
def test_what_may_be_meant_otherwise_gets_a_note(tmp_path, content, line, doubt):
    (note,) = opened(tmp_path, content).notes
    assert f".csv:{line}: " in note and doubt in note


@pytest.mark.parametrize(
    "content",
    [
        "1,2\n3,4\n",
        "0,1\n",
        "0,0\n0.5,0.5\n",
        "0.0,1.0\n1.5,2.5\n",
        "# a,b\n0,1\n1.5,2.5\n",
        "1,2\n\n3,4\n\n",
        "1\n# 2\n3\n\n",
        "#####\n# Masses\n#####\n1\n2\n",
        "1 2 ## first\n#########\n3 4 #\n",
    ],
)
def test_a_plain_table_gets_no_note(tmp_path, content):
    assert opened(tmp_path, content).notes == ()


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("0,1\n1.5,2.5\n", ":skiprows=1", [[1.5, 2.5]]),
        ("0,1\n1.5,2.5\n", ":skiprows=0", [[0, 1], [1.5, 2.5]]),
        ("####\n\nND\n2\n", ":skiprows=3", [[2]]),
        (",0,1\n0,1.5,2.5\n", ":skiprows=1:skipcols=1", [[1.5, 2.5]]),
        (",a\n0,1.5\n", ":skipcols=0,skiprows=1", [[0, 1.5]]),
        ("name;size\nred ant;1\nbee;2\n", ":skipcols=1:skiprows=1", [[1], [2]]),
        ("2024-01-31,1\n2024-02-29,2\n", ":skipcols=1", [[1], [2]]),
    ],
)
def test_options_settle_each_doubt(tmp_path, content, options, expected):
    assert read(tmp_path, content, options=options).tolist() == expected
    assert opened(tmp_path, content, options).notes == ()


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("a,b\n1,2\n", ":skiprows=0", "'a', which is not a number"),
        ("1\n####\n3\n", ":skiprows=1", "'####'"),
        ("mass\n1,5\n", ":skiprows=1", "decimal comma"),
        (",0,1\n0,5,6\n", ":skipcols=1", "names of the columns"),
        (",0,1\n0,5,6\n", ":skiprows=1", "the rows' numbers"),
        ("a,1\nb,x\n", ":skipcols=1", "cell 2 is 'x'"),
        ("1,2\n", ":skiprows=1", "no row below line 1"),
        ("1,2\n", ":skipcols=2", "leaves none"),
        ("1,2\n", ":header=1", "no option 'header=1'"),
        ("1,2\n", ":skiprows=-1", "no option"),
        ("1,2\n", ":skiprows=0:skiprows=0", "given twice"),
    ],
)
def test_options_hide_no_other_doubt(tmp_path, content, options, cause):
    with pytest.raises(ArgumentError, match=cause):
        opened(tmp_path, content, options)


def test_three_decimals_between_semicolons(tmp_path):
    assert read(tmp_path, "1;0.125\n3;9.125\n").tolist() == [[1, 0.125], [3, 9.125]]
    assert read(tmp_path, "1.250;2.500\n").tolist() == [[1.25, 2.5]]
    assert "read as decimal points" in open_table(str(tmp_path / "données brutes.csv")).notes[0]


def test_big_integers_are_exact(tmp_path):
    text = "9007199254740993,-9223372036854775808,9007199254740995.0,1e18\n"
    assert read(tmp_path, text, np.int64).tolist() == [[2**53 + 1, -(2**63), 2**53 + 3, 10**18]]
    assert read(tmp_path, f"{2**64 - 1}\n", np.uint64).item() == 2**64 - 1


@pytest.mark.parametrize(
    ("cell", "dtype"),
    [("256", "uint8"), ("2.5", "int32"), ("nan", "int64"), (2**63, "int64"), ("1e39", "float32")],
)
def test_a_value_that_does_not_fit_names_its_line(tmp_path, cell, dtype):
    with pytest.raises(ArgumentError, match=r"cell 2 is .* cannot hold") as caught:
        read(tmp_path, f"a,b\n1,2\n3,{cell}\n", dtype)
    assert caught.value.line == 3


@pytest.mark.parametrize("cell", ["#NOM ?", "#VALEUR !", "#DIV/0 !"])
@pytest.mark.parametrize("table", ["1\n{}\n2\n", "1;2\n{};3\n", "1\t2\n3\t{}\n"])
def test_an_error_with_a_space_before_its_mark_is_no_comment(tmp_path, table, cell):
    with pytest.raises(ArgumentError, match="not a number"):
        opened(tmp_path, table.format(cell))
