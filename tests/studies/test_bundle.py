"""A result away from where it was made: redrawn, verified, and quoted in LaTeX."""

import io
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import xarray as xr
import zarr

import ruppert
from ruppert.cli import folders
from ruppert.results import folder
from support import ROOT, cli, estimate, regression_spec, run, scalar_spec

SPEC = regression_spec(
    parameters={"d": 3, "beta": np.arange(3.0)},
    sweep={"scale": [0.1, 0.2]},
    samples={"x": "multivariate_normal(zeros(d), 0.3 + eye(d))", "y": "x @ beta + normal(0, 1)"},
    step="scale * t^-0.6",
    methods={"sgd": {}, "late": {"burn_in": "T / 2"}},
    intervals={"ci": {"use": "random_scaling"}},
    control_variates=True,
    figures={"errors": {"kind": "rate"}},
)


@pytest.fixture(scope="module")
def unpacked(service, tmp_path_factory):
    (job := service.client().submit(SPEC)).wait(progress=False)
    with service.http() as http:
        archive = zipfile.ZipFile(io.BytesIO(http.get(f"/jobs/{job.id}/bundle.zip").content))
    archive.extractall(home := tmp_path_factory.mktemp("elsewhere"))
    return home


@pytest.fixture
def copy(unpacked, tmp_path):
    return shutil.copytree(unpacked, tmp_path / "copy")


def test_a_bundle_holds_what_a_result_folder_holds(unpacked, tmp_path):
    run(SPEC, output=tmp_path)
    assert folder.read_manifest(unpacked) == folder.read_manifest(tmp_path)
    assert xr.open_zarr(unpacked / "draws.zarr")["ci_lower"].notnull().all()


def test_a_bundle_redraws_and_verifies(copy):
    (copy / "errors.pdf").unlink()
    assert cli("plot", copy, "errors", "qq", "--coordinate", 2).returncode == 0
    assert (copy / "errors.pdf").exists() and (copy / "qq.png").exists()
    done = cli("verify", copy)
    assert done.returncode == 0 and "same bits" in done.stdout


def test_plot_spares_a_users_file(copy):
    (copy / "errors.png").write_text("mine")
    with pytest.raises(ruppert.OutputError, match=r"errors\.png"):
        folders.plot(copy)
    assert (copy / "errors.png").read_text() == "mine"


def test_one_changed_byte_names_its_file(copy):
    for path in filter(lambda path: path.is_file(), copy.rglob("*")):
        content = bytearray(original := path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
        with pytest.raises(ruppert.DamagedError) as damage:
            folders.verify(copy)
        assert str(path) in str(damage.value)
        path.write_bytes(original)


def test_altered_draws_with_matching_hashes_are_found_out(copy):
    result = ruppert.open(copy)
    draws = zarr.open_array(copy / "draws.zarr/last")
    draws[0, 1, 1, -1, 2] = np.nextafter(draws[0, 1, 1, -1, 2], 9)
    hashes = folder.hash_tree(copy)
    del hashes[folder.MANIFEST]
    folder.write_manifest(copy, result.spec, hashes, result.provenance)
    with pytest.raises(ruppert.DamagedError, match=r"last of sgd, scale = 0\.2"):
        folders.verify(copy)


@pytest.mark.parametrize(
    "spec",
    [
        scalar_spec(stream="numpy"),
        scalar_spec(samples={"x": np.random.default_rng(0).normal(size=(50, 100))}, optimum=0),
        regression_spec(sweep={"d": [1, 4]}, record={"square": "outer(theta, theta)"}),
        ROOT / "examples/q-learning.yaml",
    ],
)
def test_every_kind_of_study_verifies(spec, tmp_path, capsys):
    run(spec, replications=50, horizons=[10, 100], figures={}, output=tmp_path)
    folders.verify(tmp_path)
    assert "up to T = 100" in capsys.readouterr().out


LABELS = [
    "a_b & 50%",
    "Gain $t^{-0.6}$",
    r"$\input{x}$ ~#^",
    "[x] *é λ 漢 <|>",
    "$a^b^c$",
    "$x^^5c$",
]


@pytest.mark.slow
def test_tables_and_macros_compile(tmp_path):
    methods = {f"m{k} {label}": {"label": label} for k, label in enumerate(LABELS)}
    methods |= {"a_b & 50%": {}, "a_b # 50%": {"step": 1e3}}
    changes = {"name": "a study_1", "methods": methods, "record": {"far_off": "1e9 * theta"}}
    result = run(SPEC | changes | {"figures": {}}, output=tmp_path / "out")
    key = "a-study_1/a_b-50-/scale=0.1/100/scaled_average/1/variance"
    tables = [path.stem for path in tmp_path.glob("out/latex/*.tex") if path.stem != "numbers"]
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\input{out/latex/numbers}"
        r"\pdfpagewidth=40cm \pdfpageheight=200cm \textheight=190cm \begin{document}"
        rf"\section{{Found \Estimate{{{key}}}}} Error \Mcse{{{key}}}, limit $\Limit{{{key}}}$.\par"
        + "".join(rf"\input{{out/latex/{name}}}\par" for name in tables)
        + r"\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, input=b"")
    subprocess.run(["pdftotext", "paper.pdf"], cwd=tmp_path, check=True)
    text = (tmp_path / "paper.txt").read_text()
    row = estimate(result, method="a_b & 50%", scale=0.1, coordinate=1)
    assert len(tables) == 4 and "b & 50%" in text and "input{x}" in text
    quoted = float(text.split("Found")[1].split()[0])
    assert quoted == pytest.approx(row["estimate"].item(), abs=row["mcse"].item() / 10)
