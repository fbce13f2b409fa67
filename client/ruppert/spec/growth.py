"""When one spec is a larger version of another, so that their draws agree."""

from typing import Any

from ruppert.errors import SpecError, suggest
from ruppert.spec.model import Spec

GROWING = ("replications", "horizons", "methods", "sweep")
_PRESENTATION = {"name", "figures", "npz"}


def difference(old: Spec, new: Spec) -> str | None:
    """The first field in which `new` changes or drops something of `old`, if there is one."""
    before, after = (
        s.model_dump(exclude={*_PRESENTATION, *GROWING, "precision"}) for s in (old, new)
    )
    for key, value in before.items():
        if isinstance(value, dict):
            for name in {**value, **after[key]}:
                if value.get(name) != after[key].get(name):
                    return f"{key}.{name}"
        elif value != after[key]:
            return key
    for name, method in old.methods.items():
        twin = new.methods.get(name)
        if twin is None or twin.model_dump(exclude={"label"}) != method.model_dump(
            exclude={"label"}
        ):
            return f"methods.{name}"
    kept = {
        "precision": new.precision.mcse <= old.precision.mcse
        if old.precision and new.precision
        else old.precision is new.precision,
        "replications": new.replications >= old.replications,
        "horizons": set(new.horizons) >= set(old.horizons),
        "sweep": old.sweep.keys() == new.sweep.keys()
        and all(set(new.sweep[name]) >= set(values) for name, values in old.sweep.items()),
    }
    return next((key for key, is_kept in kept.items() if not is_kept), None)


def extended(spec: Spec, more: Any) -> Spec:
    """`spec` with a new total of replications, and with more horizons, methods or sweep values."""
    if not isinstance(more, dict) or not more:
        raise SpecError("extend", f"needs at least one of: {', '.join(GROWING)}.")
    for key in more.keys() - GROWING:
        raise SpecError(key, f"cannot grow. {suggest(key, GROWING)}")
    added, data = Spec.from_data(spec.to_data() | more), spec.to_data()
    for name in added.sweep.keys() - spec.sweep.keys():
        raise SpecError(f"sweep.{name}", f"is not swept in this job. {suggest(name, spec.sweep)}")
    data["replications"] = added.replications
    data["horizons"] += added.horizons
    data["methods"] |= added.to_data()["methods"]
    data["sweep"] = {
        name: list(dict.fromkeys(values + added.sweep.get(name, [])))
        for name, values in spec.sweep.items()
    }
    grown = Spec.from_data(data)
    if field := difference(spec, grown):
        raise SpecError(field, "would change or shrink the job. Only add to it, or submit anew.")
    return grown
