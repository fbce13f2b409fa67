"""Names that a spec may not take for its own."""

from collections.abc import Container

from ruppert.errors import SpecError
from ruppert.model.records import STANDARD
from ruppert.model.summary import SUMMARY_COLUMNS

_FLAGS = "output workers reps horizons seed bins stream precision url overwrite help progress"
_LANGUAGE = dict.fromkeys(["theta", "t", "T", "n", "step", "optimum", "None"], "the language")
_RESULTS = dict.fromkeys(
    ["method", "versus", "replication", "dimension", *SUMMARY_COLUMNS, *STANDARD],
    "a result column",
)
_TAKEN_FROM = {
    "parameter": _LANGUAGE | _RESULTS | dict.fromkeys(_FLAGS.split(), "a command-line flag"),
    "record": _RESULTS,
    "sample": _LANGUAGE,
    "state": _LANGUAGE,
}


def claim(kind: str, field: str, name: str, existing: Container[str]) -> None:
    """Refuse a new name that already means something."""
    user = "another parameter, sample or record" if name in existing else None
    if user := _TAKEN_FROM[kind].get(name, user):
        raise SpecError(field, f"the name {name!r} is taken by {user}. Choose another.")
