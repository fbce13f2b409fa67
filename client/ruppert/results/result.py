"""A finished study."""

import functools
import importlib
import json
import os
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ruppert.errors import RuppertError, suggest
from ruppert.model.summary import Summary
from ruppert.model.theory import Theory
from ruppert.report import latex, notebook, tables
from ruppert.results import files, folder, summary_files
from ruppert.spec.loading import figures_of, load
from ruppert.spec.model import Figure, Spec

if TYPE_CHECKING:
    import matplotlib.figure
    import pandas as pd
    import xarray as xr

_ROWS_SHOWN = 24


class Result:
    """Read from a result folder, whose checksums are verified first."""

    def __init__(self, path: str | os.PathLike[str], keep: files.Scratch | None = None) -> None:
        self.path = Path(path).expanduser().resolve()
        self._manifest = folder.verify(self.path)
        self._keep = keep

    def __repr__(self) -> str:
        return f"<Result of {self._spec.name} at {self.path}>"

    def _repr_html_(self) -> str:
        from ruppert import figures

        shown = [tables.theory_table(self._theory, _ROWS_SHOWN)]
        shown += tables.summary_tables(self._spec, self._summary, _ROWS_SHOWN)
        lines = tables.remarks(self._summary, self._theory)
        png = figures.render(self.figure(self.figures[0]), "png") if self.figures else None
        return notebook.view(self._spec.name, shown, lines, png)

    @property
    def provenance(self) -> dict[str, Any]:
        """The versions and the stream that computed this."""
        return dict(self._manifest["provenance"])

    @functools.cached_property
    def _spec(self) -> Spec:
        return Spec.from_data(self._manifest["spec"])

    @functools.cached_property
    def spec(self) -> Spec:
        """The resolved spec, with its arrays. It can be run again."""
        return load(self.path / "spec.yaml")

    @functools.cached_property
    def draws(self) -> "xr.Dataset":
        """Every replication's records. Values are read from disk when they are used."""
        from zarr.storage import LocalStore

        store = LocalStore(self.path / "draws.zarr", read_only=True)
        # The draws may outlive this object, and must then keep their temporary folder.
        store.keep = self._keep  # type: ignore[attr-defined]
        return open_draws(store)

    @functools.cached_property
    def summary(self) -> "pd.DataFrame":
        """One estimate a row, with its standard error and its theory."""
        return self._summary.to_frame()

    @functools.cached_property
    def _summary(self) -> Summary:
        return summary_files.read(self.path)

    @functools.cached_property
    def theory(self) -> dict[str, Any]:
        """As in `theory.json`."""
        return dict(json.loads((self.path / "theory.json").read_bytes()))

    @functools.cached_property
    def _theory(self) -> Theory:
        return Theory.from_data(self.theory)

    @property
    def figures(self) -> list[str]:
        """The names of those that `save` draws."""
        return list(figures_of(self._spec))

    def figure(self, name: str, **options: Any) -> "matplotlib.figure.Figure":
        """One of the spec's figures, or one of any kind. Options replace the spec's."""
        from ruppert import figures

        known = {kind: {"kind": kind} for kind in figures.KINDS} | figures_of(self._spec)
        if name not in known:
            raise RuppertError(f"there is no figure {name!r}. {suggest(name, known)}")
        chosen = Figure.from_data(known[name] | options)
        data = figures.Data(self._spec, self.draws, self._summary, self._theory)
        return figures.draw(chosen, data)

    def save(self, output: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the folder, with figures and LaTeX. Other studies and files are left alone."""
        from ruppert import figures

        target = Path(output).expanduser().resolve()
        folder.require_writable(target, self._spec, overwrite=overwrite)
        with (
            folder.writing(target),
            tempfile.TemporaryDirectory(dir=target, prefix=".staging-") as name,
        ):
            staged = Path(name)
            for file in filter(folder.is_data, self._manifest["files"]):
                (staged / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.path / file, staged / file)
            for key in self.figures:
                figure = self.figure(key)
                for suffix in folder.FIGURE_FORMATS:
                    (staged / f"{key}.{suffix}").write_bytes(figures.render(figure, suffix))
            if self._spec.npz:
                self._write_npz(staged / self._spec.npz)
            self._write_latex(staged / folder.LATEX)
            folder.publish(staged, target, self._spec, self.provenance)
        return target

    def _write_latex(self, home: Path) -> None:
        texts = {"numbers": latex.macros(self._spec, self._summary)}
        for table in tables.summary_tables(self._spec, self._summary, latex.MOST_ROWS):
            texts[table.name] = latex.tabular(table, self._spec)
        home.mkdir()
        for name, text in texts.items():
            (home / f"{name}.tex").write_text(text, encoding="utf-8")

    def _write_npz(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            for name, variable in self.draws.variables.items():
                is_text = variable.dtype.kind in "OT"
                values = np.array(variable.values.tolist()) if is_text else variable[...].values
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, values, allow_pickle=False)

    @staticmethod
    def warm_up(*, figures: bool) -> None:
        """Import what a result needs. Worth doing while the workers are busy."""
        for module in ("xarray", "dask.array"):
            importlib.import_module(module)
        if figures:
            importlib.import_module("ruppert.figures").warm_up()


def open(path: str | os.PathLike[str]) -> Result:
    """The result saved in a folder. Raises `DamagedError` unless it is finished and whole."""
    return Result(path)


def open_draws(store: Any, **options: Any) -> "xr.Dataset":
    import xarray as xr

    # Naming the backend's class spares a search through every installed plug-in.
    return xr.open_dataset(store, engine=xr.backends.ZarrBackendEntrypoint, chunks=None, **options)
