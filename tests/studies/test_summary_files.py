"""The summary's files give back what went in, whatever the names and the numbers."""

import io
import json
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ruppert
from ruppert.model.plain import to_json
from ruppert.model.summary import PrecisionReached, Summary, column_names, table_from
from ruppert.results import summary_files
from ruppert_service.dispatch.cluster import ClusterOptions
from ruppert_service.publishing import merge
from ruppert_service.service import Service
from support import run, scalar_spec

NAMES = ["NA", "null", "1", "1.50", "nan", "None", "True", 'a, "b" %s \\', "θ ", "inf"]
REALS = [0.1 + 0.2, -0.0, 5e-324, 1.7976931348623157e308, 1e22, np.nan, np.inf, -np.inf, 3.0, 1 / 3]
SPEC = ruppert.load(scalar_spec())


def summary_of(methods, versus, precision=None):
    count = len(methods)
    reals = np.resize(REALS, count)
    columns = {
        "method": np.array(methods, dtype=object),
        "versus": np.array(versus, dtype=object),
        "whole": np.arange(count),
        "λ": np.arange(count, dtype=float),
        "horizon": np.full(count, 10**12),
        "quantity": np.full(count, "NA", dtype=object),
        "coordinate": np.resize([0, np.nan, 7], count),
        "coordinate_2": np.full(count, np.nan),
        "measure": np.full(count, "mean", dtype=object),
        "estimate": reals,
        "mcse": np.random.default_rng(0).lognormal(0, 30, count),
        "replications": np.full(count, 8),
        "diverged": np.zeros(count, dtype=int),
        "limit": np.full(count, np.nan),
        "finite_horizon": reals[::-1],
    }
    return Summary(table_from(columns, ["whole", "λ"]), True, 8, 16, precision)


@pytest.mark.parametrize(
    ("methods", "versus"),
    [(NAMES, [None, *NAMES[:-1]]), (["1", "2"], [None, "1"]), (["NA"], [None])],
)
def test_awkward_names_and_numbers_come_back(tmp_path, methods, versus):
    summary = summary_of(methods, versus)
    summary_files.write(tmp_path, summary, SPEC, {})
    read = summary_files.read(tmp_path)
    pd.testing.assert_frame_equal(read.table, summary.table, check_exact=True)
    assert read.table["method"].tolist() == methods
    assert read.table["versus"].isna().tolist() == [name is None for name in versus]
    assert read.table["estimate"].to_numpy().tobytes() == np.resize(REALS, len(methods)).tobytes()
    assert read.to_frame().attrs == {"complete": True, "completed": 8, "requested": 16}


@pytest.mark.parametrize(("largest", "written"), [(0.5, 0.5), (np.nan, None), (np.inf, "inf")])
def test_the_precision_comes_back(tmp_path, largest, written):
    summary = summary_of(["a"], [None], PrecisionReached(0.1, largest, "ceiling"))
    summary_files.write(tmp_path, summary, SPEC, {})
    frame = summary_files.read(tmp_path).to_frame()
    assert frame.attrs["precision"] == {
        "target": 0.1,
        "largest_mcse": written,
        "outcome": "ceiling",
    }
    np.testing.assert_equal(Summary.from_frame(frame).precision.largest_mcse, largest)


def test_the_json_is_the_same_in_any_chunks(monkeypatch):
    summary = summary_of(NAMES, [None, *NAMES[:-1]], PrecisionReached(0.1, 0.05, "met"))
    whole = "".join(summary_files.json_parts(summary, SPEC, {}))
    monkeypatch.setattr(summary_files, "_ROWS_AT_ONCE", 3)
    assert "".join(summary_files.json_parts(summary, SPEC, {})) == whole
    document = json.loads(whole)
    assert to_json(document) == whole
    assert [row["method"] for row in document["rows"]] == NAMES
    assert [row["estimate"] for row in document["rows"]][4:8] == [1e22, None, "inf", "-inf"]
    assert [row["coordinate"] for row in document["rows"]][:3] == [0, None, 7]


def test_an_empty_summary_keeps_its_columns():
    summary, content = Summary.empty(["a"], requested=5), io.BytesIO()
    summary_files.write_csv(content, summary)
    table = summary_files.read_csv(io.BytesIO(content.getvalue()))
    pd.testing.assert_frame_equal(table, summary.table)
    assert list(table) == column_names(["a"])
    assert json.loads("".join(summary_files.json_parts(summary, SPEC, {})))["rows"] == []


def test_the_first_release_reads_and_writes_the_same(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    with zipfile.ZipFile(Path(__file__).parents[1] / "release/0.1.0/finished.zip") as archive:
        archive.extractall(old)
    result, document = ruppert.open(old), json.loads((old / "summary.json").read_bytes())
    expected = pd.DataFrame(document["rows"]).astype(result.summary.dtypes)
    pd.testing.assert_frame_equal(result.summary, expected, check_exact=True)
    new.mkdir()
    summary_files.write(new, summary_files.read(old), result.spec, result.provenance)
    for name in ("summary.csv", "summary.json"):
        assert (new / name).read_bytes() == (old / name).read_bytes()


def test_a_partial_summary_counts_what_it_summarised(tmp_path, monkeypatch):
    run(scalar_spec(figures={}), output=tmp_path)
    with (
        monkeypatch.context() as patch,
        closing(Service(tmp_path / ".ruppert", ClusterOptions(threads=1))) as service,
    ):
        patch.setattr(merge, "WINDOW_BYTES", 2000)
        partial = service.partial_summary(service.queue.jobs()[0].id)
    assert 2 <= partial.completed < partial.requested == 50
    smaller = run(scalar_spec(replications=partial.completed))
    pd.testing.assert_frame_equal(partial.table, smaller.summary, check_exact=True)


def test_a_service_gives_the_summary_of_its_folder(service):
    job = service.client().submit(scalar_spec(methods={name: {} for name in NAMES[:3]}))
    saved = job.result(progress=False).summary
    pd.testing.assert_frame_equal(job.summary(), saved, check_exact=True)
    assert job.summary().attrs == saved.attrs
    assert list(saved["method"].unique()) == NAMES[:3]
