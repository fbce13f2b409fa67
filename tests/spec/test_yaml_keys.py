"""Each key is given once, and aliases and merges are measured before they are expanded."""

import json
import time

import pytest

import ruppert
from support import scalar_spec

HEAD = """\
samples: {x: "normal(0, 1)"}
gradient: theta - x
start: 0
step: 0.1
replications: 8
horizons: [10]
"""


@pytest.fixture
def load(tmp_path):
    """Loads the six lines above, followed by the text."""

    def load(text, head=HEAD):
        (tmp_path / "study.yaml").write_text(head + text)
        return ruppert.load(tmp_path / "study.yaml")

    return load


def refusal(load, text):
    with pytest.raises(ruppert.SpecError) as caught:
        load(text)
    return caught.value


@pytest.mark.parametrize(
    ("method", "key", "column"),
    [
        ("{gain: 1, gain: 0.5}", "gain", 16),
        ("{<<: *a, gain: 1, gain: 0.5}", "gain", 24),
        ("{gain: 1, <<: *a, gain: 0.5}", "gain", 24),
        ("{<<: [*a], step: 1, 'step': 1}", "step", 26),
        ("{<<: {gain: 1, gain: 0.5}}", "gain", 21),
        ("{<<: [*a, {gain: 1, gain: 0.5}]}", "gain", 26),
        ("{<<: *a, record: {1: x, '1': x}}", "1", 30),
        ("{record: {0x10: x, '16': x}}", "16", 25),
        ("{record: {true: x, 'True': x}}", "True", 25),
        ("{record: {~: x, None: x}}", "None", 22),
        ("{record: {2020-01-02: x, '2020-01-02': x}}", "2020-01-02", 31),
    ],
)
def test_a_key_given_twice_is_refused_at_the_second(load, method, key, column):
    error = refusal(load, f"methods:\n  a: &a {{step: 0.2}}\n  b: {method}\n")
    assert str(error) == (
        f"study.yaml, line 9, column {column}: not valid YAML: "
        f"found duplicate key {key!r}, first on line 9. Give each key once."
    )


@pytest.mark.parametrize("first", ["*a", "{}"])
def test_two_merges_are_refused_with_the_way_to_write_them(load, first):
    error = refusal(load, f"methods:\n  a: &a {{step: 0.2}}\n  b:\n    <<: {first}\n    <<: *a\n")
    assert error.field == "study.yaml, line 11, column 5"
    assert "duplicate key '<<', first on line 10" in error.problem
    assert "<<: [*a, *b]" in error.problem


def test_own_keys_override_merged_ones_and_earlier_merges_override_later(load):
    merged = """\
methods:
  a: &a {step: 0.2, gain: 0.5}
  b: &b {step: 0.3, burn_in: 2}
  c: &c {step: 0.4, <<: *a}
  d: {<<: [*b, *c], burn_in: 3}
  e: *c
"""
    written_out = """\
methods:
  a: {step: 0.2, gain: 0.5}
  b: {step: 0.3, burn_in: 2}
  c: {step: 0.4, gain: 0.5}
  d: {step: 0.3, gain: 0.5, burn_in: 3}
  e: {step: 0.4, gain: 0.5}
"""
    assert load(merged).to_data() == load(written_out).to_data()


def test_a_merge_compares_keys_as_text(load):
    merged = "methods: {<<: [{'1': {step: 0.2}}, {1: {step: 0.3}}], 1: {step: 0.4}}"
    assert load(merged).to_data() == load("methods: {'1': {step: 0.4}}").to_data()


def test_an_alias_of_a_key_keeps_its_type(load):
    assert load("methods: {&seven 7: {}}\nseed: *seven").seed == 7


def test_a_version_directive_is_obeyed(load):
    assert load("seed: 010").seed == 10
    assert load("seed: 010", head=f"%YAML 1.1\n---\n{HEAD}").seed == 8


@pytest.mark.parametrize("value", ["[1, *a]", "{b: *a}", "{<<: *a}", "{b: {<<: [*a]}}"])
def test_an_alias_inside_what_it_names_is_refused(load, value):
    error = refusal(load, f"parameters: &a {value}")
    assert error.field == "study.yaml, line 7, column 13"
    assert "*a is inside what it names" in error.problem


def layers(first, layer, copies, count):
    """Parameters of which each holds copies of the one before."""
    lines = ["parameters:", f"  p0: &p0 {first}"]
    for k in range(1, count + 1):
        lines.append(f"  p{k}: &p{k} " + layer % ", ".join([f"*p{k - 1}"] * copies))
    return "\n".join(lines)


@pytest.mark.timeout(30)
@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (layers("{a: 1}", "{<<: [%s]}", 10, 7), 14, "2,111,111 values; the limit is 1,100,000"),
        (layers("{}", "{<<: [%s]}", 10, 7), 14, "1,111,111 values; the limit is 1,100,000"),
        (layers("[]", "[%s]", 10, 7), 14, "1,111,111 values; the limit is 1,100,000"),
        (layers("x" * 5000, "[%s]", 10, 4), 11, "5,000,000 characters; the limit is 4,194,304"),
        (layers("1", "[%s]", 1, 15), 22, "17 nested levels; the limit is 16"),
    ],
    ids=["merges", "empty merges", "aliases", "long text", "nesting"],
)
def test_expansion_is_refused_before_it_happens(load, text, line, words):
    began = time.process_time()
    error = refusal(load, text)
    assert time.process_time() - began < 1
    assert error.field.startswith(f"study.yaml, line {line}, column ")
    assert words in error.problem


def test_a_chain_of_merges_is_not_nesting(load):
    chain = layers("{step: 0.2}", "{<<: %s}", 1, 30).replace("parameters", "methods")
    methods = load(chain).to_data()["methods"]
    assert methods["p30"] == methods["p0"]


@pytest.mark.parametrize("depth", [15, 600])
def test_deep_nesting_is_refused_as_such(load, depth):
    error = refusal(load, "parameters:\n  p:\n    " + "- " * depth + "1")
    assert "nested levels; the limit is 16. Flatten it." in error.problem


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("parameters: {[1, 2]: 3}", "as a key"),
        ("parameters: {<<: 3}", "for merging"),
        ("parameters: {<<: [[{a: 1}]]}", "for merging"),
        ("parameters: {!!bool maybe: 3}", "not valid YAML"),
    ],
)
def test_a_key_or_merge_of_the_wrong_kind_is_refused(load, text, words):
    assert words in refusal(load, text).problem


def test_keys_of_a_dict_that_collide_as_text_are_refused():
    with pytest.raises(ruppert.SpecError, match=r"^methods: found duplicate key '1'"):
        ruppert.load(scalar_spec(methods={1: {}, "1": {"gain": 0.5}}))


def test_a_key_given_twice_in_json_is_refused(service):
    text = json.dumps(scalar_spec()).replace('"gain"', '"gain": 1, "gain"')
    with service.http() as http:
        response = http.post("/jobs", content=text, headers={"Content-Type": "application/json"})
    assert response.status_code == 422
    assert "found duplicate key 'gain'. Give each key once." in response.text
