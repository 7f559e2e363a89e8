"""Seeded damage to what kernelctl parses gives a result or a clear error, never exit 70.

Checksums stop random bytes at the door, so the cache's files are also sealed again after a change.
"""

import json
import random
import re
import zlib
from io import BytesIO
from pathlib import Path

import pytest

from kernelctl.bench.baselines import load_baseline
from kernelctl.cache.entry import read_entry
from kernelctl.cache.sealing import Damaged, seal, unseal
from kernelctl.errors import ArgumentError
from kernelctl.inputs.tables import open_table
from tests.support.bench import bench
from tests.support.cli import invoke

FOLDER = Path(__file__).parent
SAMPLES, SOURCE = max(FOLDER.glob("[0-9]*")), FOLDER / "gather.toml"
ODD = [None, True, -1, 2**70, 1e300, float("nan"), "", "\0\ud800", [], [1], {}, {"lanes": 3}]


def with_an_odd_value(value, generator):
    """A copy in which one value, at any depth, is replaced or gone."""
    if not (isinstance(value, dict) and value) or generator.random() < 0.1:
        return generator.choice(ODD)
    changed, key = dict(value), generator.choice(list(value))
    changed[key] = with_an_odd_value(value[key], generator)
    if generator.random() < 0.1:
        del changed[key]
    return changed


def resealed(kind, data, generator):
    header, payload = unseal(kind, BytesIO(data))
    changed = with_an_odd_value(header, generator)
    return seal(kind, changed if isinstance(changed, dict) else {}, payload)


def with_odd_words(text, words, generator):
    parts = re.split(r"(\W)", text)
    for _ in range(generator.randint(1, 3)):
        parts[generator.randrange(len(parts))] = generator.choice(words)
    return "".join(parts)


def test_an_entrys_header(cache_dir):
    (sample,) = SAMPLES.glob("entries/*.entry")
    (cache_dir / "entries").mkdir(parents=True)
    path, generator, codes = cache_dir / "entries" / sample.name, random.Random(1), set()
    for _ in range(40):
        path.write_bytes(resealed("entry", sample.read_bytes(), generator))
        path.chmod(0o600)
        for words in (["ls"], ["inspect"], ["verify"]):
            result = invoke("cache", *words, "--json")
            assert result.code in (0, 1, 2), result.err
            codes.add(result.code)
    assert {0, 1} <= codes


def test_an_entrys_records():
    (sample,) = SAMPLES.glob("entries/*.entry")
    header, payload = unseal("entry", BytesIO(sample.read_bytes()))
    records, rest = zlib.decompress(payload).split(b"\n", 1)
    generator, refused = random.Random(2), 0
    for _ in range(200):
        tokens = json.loads(records)
        tokens[generator.randrange(len(tokens))] = generator.choice([*ODD, *tokens[:20]])
        changed = zlib.compress(json.dumps(tokens).encode() + b"\n" + rest, 1)
        try:
            read_entry(BytesIO(seal("entry", header, changed)))
        except Damaged:
            refused += 1
    assert refused > 20


def test_a_bundles_list_of_files(cache_dir, tmp_path):
    generator, data, codes = random.Random(3), (SAMPLES / "cache.bundle").read_bytes(), set()
    for _ in range(60):
        (tmp_path / "b").write_bytes(resealed("bundle", data, generator))
        codes.add(invoke("cache", "import", tmp_path / "b").code)
    assert codes <= {0, 2} and 2 in codes
    assert invoke("cache", "verify").code == 0


def test_tuned_settings(cache_dir):
    from kernelctl import load
    from kernelctl.ir.signature import Specialisation
    from kernelctl.runtime.tuning import save_tuning

    kernel, generator = load(SOURCE), random.Random(4)
    save_tuning(kernel, Specialisation(), {"n": 2}, {"lanes": 4})
    (path,) = cache_dir.glob("*/*.tuning")
    data = path.read_bytes()
    for _ in range(30):
        path.write_bytes(resealed("tuning", data, generator))
        result = invoke("run", SOURCE, "x=[1, 2]", "where=[1, 0]", "--json")
        assert result.code == 0, result.err
        assert result.json["outputs"]["out"]["values"] == [4, 2]
        assert save_tuning(kernel, Specialisation(), {"n": 2}, {"lanes": 2})


def test_a_baseline(tmp_path):
    words = ["", "[", "]", "{}", "[]", "=", ".", '"x"', "0", "-1", "nan", "inf", "true", "1e-320"]
    words += ["9" * 400, "9" * 5000, "2020-01-01", "\n", "results", "machine", "sizes", "\udcff"]
    text, path = (SAMPLES / "baseline.toml").read_text(), tmp_path / "baseline.toml"
    generator, opened = random.Random(5), 0
    for _ in range(1500):
        path.write_text(with_odd_words(text, words, generator), errors="surrogateescape")
        try:
            load_baseline(path)
        except ArgumentError:
            continue
        if (opened := opened + 1) < 30:
            result = bench(SOURCE, "--baseline", path, "--json")
            assert result.code == 0, result.err
    assert opened > 30


def test_a_table(tmp_path):
    words = [*'",;\t \n\r#%\0-e.', "", "x", "1e999", "nan", "9" * 5000, "\ufeff", "\u0661", "²"]
    generator, path, opened = random.Random(6), tmp_path / "table.csv", 0
    for _ in range(1000):
        path.write_text(with_odd_words('Title\na,b\n1.5,-2\n"3",4e1\n', words, generator))
        try:
            table = open_table(str(path))
            values = table.read(table.dtype, False)
        except ArgumentError:
            continue
        assert values.shape == table.shape
        opened += 1
    assert opened > 100


@pytest.mark.parametrize("command", ["compile", "run"])
def test_a_type_on_the_command_line(tmp_path, command):
    path = tmp_path / "untyped.py"
    path.write_text("from kernelctl import kernel\n@kernel\ndef first(x):\n    return len(x)\n")
    words = [*"[](),:-+*/ .\0'", "", "n", "x", "0", "3", "2**70", "9" * 30, "1.5", "f64", "b8"]
    words += ["None", "lambda", "Const", "...", "é", "n*n", "len"]
    generator, codes = random.Random(command), set()
    for _ in range(80):
        spelt = with_odd_words("f32[m, 2 * n - 1]", words, generator)
        result = invoke(command, path, f"x={spelt}", "m=3")
        assert result.code in (0, 2, 3), result.err
        codes.add(result.code)
    assert {0, 2} <= codes
