"""How large a study or a request may be. `docs/spec.md` lists these for users."""

from ruppert.errors import Place, SpecError

SPEC_BYTES = 4 * 2**20
SPEC_VALUES = 1_100_000
SPEC_NESTING = 16
INPUT_BYTES = 2**30
EXPRESSION_LENGTH = 4_000
EXPRESSION_NESTING = 40
GRAPH_DEPTH = 250
GRAPH_NODES = 10_000
GAIN_TERMS = 200
NAMES = 200
METHODS = 64
CELLS = 10_000
HORIZONS = 10_000
STEPS = 10**12
REPLICATIONS = 10**8
DIMENSION = 1_000
JOINT_DIMENSION = 100
COPIES = 2_000
BATCH_STARTS = 100_000
AXES = 4
ARRAY_VALUES = INPUT_BYTES // 8
STATE_VALUES = 4_100_000
REPLICATION_DRAWS = 4_000_000
CELL_DRAWS = 10**8
RESULT_BYTES = 64 * 2**30
SUMMARY_ROWS = 5_000_000
BLOCKS = 200_000
QUEUED_JOBS = 1_000


def enforce(place: Place | str, what: str, need: float, limit: int, remedy: str) -> None:
    if need > limit:
        raise SpecError(place, f"needs {need:,.0f} {what}; the limit is {limit:,}. {remedy}")
