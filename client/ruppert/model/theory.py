"""A study's theory, and its form in `theory.json`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ruppert.aliases import Array
from ruppert.model.cells import Cell, Point
from ruppert.model.plain import json_ready

FORMAT = 1


@dataclass(frozen=True)
class Linearisation:
    """The problem at its optimum."""

    hessian: Array
    noise_covariance: Array
    noise_is_long_run: bool
    """As it is for Markov samples."""
    lower_bound: Array
    """H^-1 S H^-T."""
    integration: str
    relative_error: float


@dataclass(frozen=True)
class ProblemTheory:
    """What all methods share at one point of the sweep."""

    optimum: Array | None
    """As a flat vector."""
    optimum_status: str
    linearisation: Linearisation | None = None


@dataclass(frozen=True)
class Limit:
    """A variable's limiting covariance, with the reason for it or for its absence."""

    covariance: Array | None
    reason: str
    attains_lower_bound: bool | None = None


@dataclass(frozen=True)
class Outcome:
    """How a computation of finite-horizon values went."""

    reason: str | None
    """Why some or all horizons have no value."""
    relative_error: float | None = None
    """None if it was never attempted."""


@dataclass(frozen=True)
class CellTheory:
    limits: dict[str, Limit]
    """By variable."""
    tail_indices: dict[str, float] = field(default_factory=dict)
    """For each variable that lacks some moment, the order from which they are infinite."""
    finite_horizon: Outcome | None = None
    """Known once the job is done, like `control_variate`."""
    control_variate: Outcome | None = None

    def tail_index(self, variable: str) -> float:
        return self.tail_indices.get(variable, math.inf)


@dataclass(frozen=True)
class Theory:
    problems: dict[Point, ProblemTheory]
    cells: dict[Cell, CellTheory]
    curves: dict[str, dict[Cell, dict[str, Limit]]]
    """For each swept parameter, the limits between its values, for smooth lines in figures."""

    def with_optima_of(self, earlier: "Theory") -> Self:
        """The last bits of a solved optimum depend on the machine, so a job keeps its first."""
        problems = dict(self.problems)
        for point, problem in earlier.problems.items():
            problems[point] = replace(problems[point], optimum=problem.optimum)
        return replace(self, problems=problems)

    def to_data(self) -> dict[str, Any]:
        curves = {
            name: [_limits_data(*entry) for entry in curve.items()]
            for name, curve in self.curves.items()
        }
        document = {
            "format": FORMAT,
            "problems": [_problem_data(*entry) for entry in self.problems.items()],
            "cells": [_cell_data(*entry) for entry in self.cells.items()],
            "curves": curves,
        }
        return dict(json_ready(document))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Theory":
        return cls(
            {Point(entry["point"]): _problem(entry) for entry in data["problems"]},
            {_key(entry): _cell(entry) for entry in data["cells"]},
            {
                name: {_key(entry): _limits(entry) for entry in curve}
                for name, curve in data["curves"].items()
            },
        )


def _problem_data(point: Point, problem: ProblemTheory) -> dict[str, Any]:
    data = {
        "point": dict(point),
        "optimum": problem.optimum,
        "optimum_status": problem.optimum_status,
    }
    return data | (vars(problem.linearisation) if problem.linearisation else {})


def _limits_data(cell: Cell, limits: dict[str, Limit]) -> dict[str, Any]:
    entries = {
        name: _without_none(limit, ["attains_lower_bound"]) for name, limit in limits.items()
    }
    return {"method": cell.method, "point": dict(cell.point), "limits": entries}


def _cell_data(cell: Cell, theory: CellTheory) -> dict[str, Any]:
    data = _limits_data(cell, theory.limits) | {"tail_indices": theory.tail_indices}
    outcomes = {"finite_horizon": theory.finite_horizon, "control_variate": theory.control_variate}
    for key, outcome in outcomes.items():
        if outcome:
            data[key] = _without_none(outcome, ["relative_error"])
    return data


def _without_none(value: object, optional: Iterable[str]) -> dict[str, Any]:
    return {k: v for k, v in vars(value).items() if v is not None or k not in optional}


def _array(data: Any) -> Array:
    """NumPy reads null as NaN, and "inf" as infinity."""
    return np.array(data, dtype=float)


def _problem(data: dict[str, Any]) -> ProblemTheory:
    linearisation = None
    if "lower_bound" in data:
        linearisation = Linearisation(
            _array(data["hessian"]),
            _array(data["noise_covariance"]),
            data["noise_is_long_run"],
            _array(data["lower_bound"]),
            data["integration"],
            float(_array(data["relative_error"])),
        )
    optimum = None if data["optimum"] is None else _array(data["optimum"])
    return ProblemTheory(optimum, data["optimum_status"], linearisation)


def _key(data: dict[str, Any]) -> Cell:
    return Cell(data["method"], Point(data["point"]))


def _limits(data: dict[str, Any]) -> dict[str, Limit]:
    limits = {}
    for name, entry in data["limits"].items():
        covariance = None if entry["covariance"] is None else _array(entry["covariance"])
        limits[name] = Limit(covariance, entry["reason"], entry.get("attains_lower_bound"))
    return limits


def _cell(data: dict[str, Any]) -> CellTheory:
    finite_horizon, control_variate = (
        Outcome(**data[key]) if key in data else None
        for key in ("finite_horizon", "control_variate")
    )
    return CellTheory(_limits(data), data["tail_indices"], finite_horizon, control_variate)
