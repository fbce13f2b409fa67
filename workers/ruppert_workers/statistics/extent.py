"""Which rows a large study does without. Preparation reads this to forecast the summary's size."""

LARGEST_COVARIANCE = 100
"""In coordinates."""
_MOST_METHODS_IN_PAIRS = 6


def compared_pairs(methods: int) -> list[tuple[int, int]]:
    """Each method against every earlier one or, if there are many, against the first."""
    is_few = methods <= _MOST_METHODS_IN_PAIRS
    return [(k, j) for k in range(1, methods) for j in range(k if is_few else 1)]
