"""How the theory abstains."""

from collections.abc import Iterator
from contextlib import contextmanager

from ruppert.errors import SpecError
from ruppert.ir.node import GraphError


class Unavailable(Exception):
    """This piece of theory cannot be had. The message is the reason, as a clause."""


@contextmanager
def abstaining_on(expected: type[GraphError | SpecError]) -> Iterator[None]:
    """Turns an error that the spec may cause at this place into a reason."""
    try:
        yield
    except expected as error:
        first_line = str(error).partition("\n")[0]
        raise Unavailable(first_line.rstrip(".")) from None
