"""Specs and arrays, as people save them."""

import json

import numpy as np
import pytest

from ruppert import SpecError, load
from ruppert.spec.text import to_yaml
from support import scalar_spec

TEXT = "name: NO\nloss: theta^2\nstart: 010\nstep: 1e-2\nreplications: 1e3\nhorizons: [50_000]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_is_version_1_2_in_any_of_its_encodings(tmp_path, encoding):
    (path := tmp_path / "s.yaml").write_text(TEXT, encoding=encoding, newline="\r\n")
    spec = load(path)
    assert (spec.name, spec.start, spec.step) == ("NO", 10, 0.01)
    assert (spec.replications, spec.horizons) == (1000, [50_000])


BOMB = "a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"a{k}: &a{k} [{', '.join([f'*a{k - 1}'] * 9)}]\n" for k in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TEXT + "samples: {x: normal(m, 1)}", 'x: "normal(m, 1)"'),
        (TEXT + "seed: 1\nseed: 2", "line 8"),
        (TEXT + "samples:\n\tx: 1", "Indent with spaces"),
        (TEXT + "seed: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (TEXT.replace("50_000", "50,000"), "horizons[1]"),
        (TEXT + "sweep: &loop {a: *loop}", "nested levels"),
        (BOMB, "values; the limit is"),
        ("", "no `key: value` lines"),
    ],
)
def test_bad_yaml(tmp_path, text, words):
    (path := tmp_path / "s.yaml").write_text(text)
    with pytest.raises(SpecError) as caught:
        load(path)
    assert words in str(caught.value)


def test_a_spec_survives_yaml_and_json(tmp_path):
    spec = load("gain-sweep", seed=2**100 + 1, name="a: b # c")
    (tmp_path / "s.yaml").write_text(to_yaml(spec.to_data()))
    (tmp_path / "s.json").write_text(json.dumps(spec.to_data()))
    assert load(tmp_path / "s.yaml") == spec == load(tmp_path / "s.json")


def array_from(path, **key):
    (array,) = load(scalar_spec(parameters={"X": {"file": str(path), **key}})).arrays.values()
    return array


TABLE = [[1.5, -2], [3, 4.25]]


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\n3,4.25",
        "a,b\r\n1.5,-2\r\n3,4.25\r\n",
        '\ufeff"a","b"\n"1.5","-2"\n"3","4.25"\n',
        "a;b\n1,5;-2\n3;4,25\n",
        "sep=;\na;b\n1,5;-2\n3;4,25\n",
        "a\tb\n1.5\t-2\n3\t4.25\n",
        "Trial 1,\n,\na,b\n1.5, -2\n\n3, 425e-2\n,\n",
        "a,b,\n1.5,\N{MINUS SIGN}2,\n3,4.25,\n",
        '# exported\na,b\n"1,5",-2\n3,"4,25"\n',
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text):
    (path := tmp_path / "x.csv").write_bytes(text.encode())
    np.testing.assert_array_equal(array_from(path), TABLE)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b\n1,2\n3,\n", "line 3, column 2 is empty"),
        ("a,b\n1,NA\n3,4\n", "'NA'"),
        ("1,x\n3,4\n", "line 1, column 2"),
        ('a,b\n"1,234",2\n', "decimals or thousands"),
        ("a;b\n1.234;2\n", "decimals or thousands"),
        (",a\n0,1.5\n1,2.5\n", "row numbers"),
        ("0,1\n0.5,1.5\n", "column numbers or data"),
        ("a\n1,5\n2,5\n", "decimal marks"),
        ("a\n1\n\n2\n", "line 3 is empty"),
        ("a,b\n1,2\nTotal,2\n", "'Total'"),
        ("a,b\n", "no number"),
    ],
)
def test_ambiguous_csv_is_refused_with_the_cause(tmp_path, text, words):
    (path := tmp_path / "x.csv").write_text(text)
    with pytest.raises(SpecError, match=r"parameters\.X") as caught:
        array_from(path)
    assert words in str(caught.value)


def test_columns_and_arrays_by_key(tmp_path):
    (tmp_path / "x.csv").write_text("id,b,a\nfirst,-2,1.5\nsecond,4.25,3\n")
    np.testing.assert_array_equal(array_from(tmp_path / "x.csv", key=["a", "b"]), TABLE)
    np.testing.assert_array_equal(array_from(tmp_path / "x.csv", key="a"), [1.5, 3])
    np.savez(tmp_path / "x.npz", one=np.asfortranarray(TABLE, dtype=">f4"), two=[1])
    np.testing.assert_array_equal(array_from(tmp_path / "x.npz", key="one"), TABLE)
    with pytest.raises(SpecError, match="one, two"):
        array_from(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}]), "pickled"),
        (np.array([1, np.nan]), r"\(1,\) is nan"),
        (np.array([1j]), "real numbers"),
    ],
)
def test_bad_arrays(tmp_path, array, words):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(SpecError, match=words):
        array_from(tmp_path / "x.npy")
