"""Faults that show only once parameters have values. They are found before anything is queued."""

import numpy as np

from ruppert.errors import SpecError
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.leaves import HORIZON, TIME
from ruppert.lowering.method import LoweredMethod, Setting
from ruppert.lowering.study import Model

_EARLY_STEPS = 1000


def check_point(model: Model, constants: Evaluator, horizons: list[int]) -> None:
    for node, place in model.context.constants.items():
        if not np.isfinite(value := constants(node)).all():
            found = value[~np.isfinite(value)][0]
            raise SpecError(place, f"this is {found}, not a finite number. Check its values.")
    for method in model.methods.values():
        for horizon in horizons if method.per_horizon else horizons[-1:]:
            at = constants.given({HORIZON: np.array([float(horizon)])})
            _check_burn_in(method, at, horizon if method.per_horizon else horizons[0])
            for name, schedule in {"step": method.step, "gain": method.gain}.items():
                if schedule:
                    _check_schedule(name, schedule, at, horizon)


def _check_burn_in(method: LoweredMethod, constants: Evaluator, horizon: int) -> None:
    steps = float(constants.single(method.burn_in.value))
    if not 0 <= steps < horizon:
        raise SpecError(
            method.burn_in.place,
            f"is {steps:,.0f} at horizon {horizon:,}. It must be 0 or more, and below the horizon.",
        )


def _check_schedule(name: str, schedule: Setting, constants: Evaluator, horizon: int) -> None:
    early = np.arange(1.0, min(horizon, _EARLY_STEPS) + 1)
    times = np.append(early, np.geomspace(len(early), horizon, 50).round())
    values = constants.given({TIME: times})(schedule.value).reshape(-1, schedule.value.size)
    if (wrong := ~np.isfinite(values) | (values < 0)).any():
        raise SpecError(
            schedule.place,
            f"is {values[wrong][0]:g} at t = {times[wrong.any(axis=1).argmax()]:,.0f}. "
            f"A {name} must be finite and not negative for every t from 1.",
        )
