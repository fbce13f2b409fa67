"""Random programs with conditions, loops and indexed writes: the kernel against a plain loop."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruppert.errors import Place, SpecError
from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.evaluate import Evaluator
from ruppert.ir.leaves import TIME, Counter, State, Supplied, number, swept
from ruppert.ir.node import Dialect, make
from ruppert.ir.program import Assign, Assignment, Program, Record, Repeat, When, Write
from ruppert.ir.verify import verify
from ruppert_workers.batch import Batch
from ruppert_workers.compiler import passes
from ruppert_workers.compiler.passes.tables import tabulate
from ruppert_workers.simulation import Kernel, Simulation

STEPS, REPLICATIONS, SWEEP = 4, 11, [0.3, -0.8]
A, B = (make(State((name,), ())) for name in "ab")
V, M = make(State(("v",), (3,))), make(State(("m",), (3, 3)))
X, C = make(Supplied("x", ())), swept("c")
NOISE = np.random.default_rng(0).normal(size=(REPLICATIONS, STEPS))
STARTS = (
    Assignment(A, number(0.5)),
    Assignment(B, number(-1)),
    Assignment(V, arrays.listed([0.1, -0.7, 0.4])),
    Assignment(M, ew.SIN(arrays.outer(arrays.arange(3, 1), arrays.arange(3, 2)))),
)
RECORDS = tuple(Record("m", state.op.path[0], state) for state, _ in STARTS)


def compiled(program, width=8):
    """By way of every pass, and of the form in which the store keeps it."""
    instances = [Evaluator({C: np.array([c])}) for c in SWEEP]
    tabled = tabulate(
        passes.rewritten(verify(program, Dialect.WRITTEN)), [], Evaluator({}), instances
    )
    batch = Batch(*tabled, len(SWEEP), 0, None)
    restored = Batch.restore(json.loads(json.dumps(batch.description())), batch.numbers())
    assert restored.program == batch.program
    return Kernel(restored, width)


def by_kernel(kernel, pause):
    def simulation(checkpoint=None):
        return Simulation(kernel, range(REPLICATIONS), lambda _, *part: NOISE[part], checkpoint)

    (first := simulation()).advance(pause, [])
    (rows,) = simulation(first.checkpoint()).advance(STEPS, [STEPS])
    return rows


def run_block(block, values):
    def now(node):
        return Evaluator(values).single(node)

    for statement in block:
        match statement:
            case Assign(assignments):
                values.update({state: now(value)[None] for state, value in assignments})
            case Write(state, index, value):
                changed = now(state).copy()
                changed[tuple(int(np.clip(now(part), 0, 2)) for part in index)] = now(value)
                values[state] = changed[None]
            case When(condition, body):
                if now(condition):
                    run_block(body, values)
            case Repeat(counter, count, bound, body):
                for k in range(min(bound, int(np.ceil(now(count))))):
                    values[counter] = np.array([float(k)])
                    run_block(body, values)


def by_plain_loop(program, replication, c):
    values = {C: np.array([c])}
    run_block([Assign(program.starts)], values)
    for t in range(1, STEPS + 1):
        values |= {TIME: np.array([float(t)]), X: NOISE[replication, t - 1 : t]}
        run_block(program.step, values)
    return Evaluator(values).flat([record.value for record in program.records])[0]


def scalar(draw, counters, depth=2):
    if not depth or draw(st.integers(0, 3)) == 0:
        return draw(st.sampled_from([A, B, X, X, C, TIME, *counters, *counters]))
    forms = [
        lambda: scalar(draw, counters, depth - 1) + scalar(draw, counters, depth - 1),
        lambda: scalar(draw, counters, depth - 1) * scalar(draw, counters, depth - 1),
        lambda: arrays.sum(vector(draw, counters, depth - 1)),
        lambda: arrays.take(V, index(draw, counters)),
    ]
    return ew.SIN(forms[draw(st.integers(0, 3))]() + 0.123)


def vector(draw, counters, depth=2):
    forms = [
        lambda: V,
        lambda: arrays.take(M, index(draw, counters)),
        lambda: arrays.take(V, arrays.arange(3, 2, -1)),
        lambda: ew.SIN(arrays.matmul(M, vector(draw, counters, depth - 1))),
        lambda: ew.SIN(vector(draw, counters, depth - 1) + scalar(draw, counters, depth - 1)),
    ]
    return forms[draw(st.integers(0, 4 if depth > 0 else 2))]()


def index(draw, counters):
    """Some fall outside the array, and some differ between replications."""
    choices = [number(1), TIME - 2, ew.FLOOR(2 * X + 1), ew.FLOOR(2 * A + 1.01), *counters]
    return draw(st.sampled_from(choices))


def statement(draw, counters, depth):
    kind = draw(st.integers(0, 6 if depth else 3))
    if kind <= 1:
        values = {
            A: lambda: scalar(draw, counters),
            B: lambda: scalar(draw, counters),
            V: lambda: vector(draw, counters),
            M: lambda: ew.SIN(arrays.transpose(M) + vector(draw, counters)),
        }
        states = draw(st.lists(st.sampled_from([A, B, V, M]), min_size=1, max_size=3, unique=True))
        return Assign(tuple(Assignment(state, values[state]()) for state in states))
    if kind == 2:
        return Write(M, (index(draw, counters),), vector(draw, counters))
    if kind == 3:
        state = draw(st.sampled_from([V, M]))
        place = tuple(index(draw, counters) for _ in state.shape)
        return Write(state, place, scalar(draw, counters))
    if kind == 4:
        return When(scalar(draw, counters) > 0.0321, block(draw, counters, depth - 1))
    counter = make(Counter((f"k{len(counters)}",)))
    count = draw(st.sampled_from([number(2), TIME, 2 * X + 2, 2 * B + 2.01, 3 * C + 2]))
    return Repeat(counter, count, 3, block(draw, [*counters, counter], depth - 1))


def block(draw, counters, depth):
    return tuple(statement(draw, counters, depth) for _ in range(draw(st.integers(1, 3))))


@st.composite
def programs(draw):
    return Program(STARTS, block(draw, [], 2), RECORDS)


@settings(max_examples=60)
@given(programs(), st.integers(1, STEPS - 1), st.sampled_from([8, 16]))
def test_the_kernel_agrees_with_a_plain_loop(program, pause, width):
    rows = by_kernel(compiled(program, width), pause)
    for replication in (0, 5, REPLICATIONS - 1):
        expected = np.concatenate([by_plain_loop(program, replication, c) for c in SWEEP])
        np.testing.assert_allclose(rows[:, replication], expected, rtol=0, atol=1e-7)


def test_a_point_sees_a_shared_state_as_the_step_has_left_it():
    step = (Assign((Assignment(A, A + X),)), Assign((Assignment(B, C * A),)))
    rows = by_kernel(compiled(Program(STARTS[:2], step, RECORDS[:2])), 2)
    total = 0.5 + NOISE.sum(axis=1)
    np.testing.assert_allclose(rows, [total, SWEEP[0] * total, total, SWEEP[1] * total])


def test_a_check_fails_only_where_its_statement_runs():
    checked = Assign((Assignment(A, arrays.checked(C * X, X < 0, Place("f"), "it is negative.")),))
    by_kernel(compiled(Program(STARTS, (When(X > 0, (checked,)),), RECORDS)), 1)
    with pytest.raises(SpecError, match="it is negative"):
        by_kernel(compiled(Program(STARTS, (When(X > -1, (checked,)),), RECORDS)), 1)


def test_state_that_no_record_reads_is_dropped():
    step = (When(B > 0, (Write(V, (A,), X), Assign((Assignment(M, M + 1),)))),)
    pruned = Program(STARTS, step, RECORDS[2:3]).pruned()
    assert pruned == Program(STARTS[:3], (When(B > 0, (Write(V, (A,), X),)),), RECORDS[2:3])
