"""Every error that Ruppert raises on purpose."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


class RuppertError(Exception):
    """Something a user can put right. The message says what, and how."""


class Place(NamedTuple):
    """A field of a spec and, if it holds an expression, a stretch of that."""

    field: str
    expression: str = ""
    start: int = 0
    end: int = 0


class SpecError(RuppertError):
    """The spec cannot be run as written."""

    def __init__(self, place: Place | str, problem: str) -> None:
        super().__init__(place, problem)
        self.place = Place(place) if isinstance(place, str) else place
        self.problem = problem

    @property
    def field(self) -> str:
        return self.place.field

    def __str__(self) -> str:
        field, expression, start, end = self.place
        message = f"{field}: {self.problem}"
        if not expression:
            return message
        first = max(0, start - 40)
        shown = "".join(c if c.isprintable() else " " for c in expression[first : first + 90])
        carets = "^" * max(1, min(end, first + 90) - start)
        return f"{message}\n    {shown}\n    {' ' * (start - first)}{carets}"


class ServiceError(RuppertError):
    """The service refused a request."""

    def __init__(self, message: str, status: int = 409) -> None:
        super().__init__(message)
        self.status = status


class ServiceUnreachable(ServiceError):
    """No service answered."""


class JobError(RuppertError):
    """A job failed or was cancelled."""


class OutputError(RuppertError):
    """Writing there would destroy something."""


class DamagedError(RuppertError):
    """Stored or downloaded data is incomplete, or does not match its checksum."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    words = sorted(known)
    if close := difflib.get_close_matches(word, words, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(words[:60])}." if words else "None is defined here."
