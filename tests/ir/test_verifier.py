"""The verifier refuses each kind of malformed program, and shape rules each malformed node."""

import pytest

from ruppert.ir import arrays
from ruppert.ir import elementwise as ew
from ruppert.ir.distributions import NORMAL
from ruppert.ir.draws import Call, Draw
from ruppert.ir.leaves import TIME, Counter, State, number, variable
from ruppert.ir.node import Dialect, GraphError, Lifetime, make
from ruppert.ir.precomputed import Count
from ruppert.ir.program import Assign, Assignment, Program, Record, Repeat, When, Write
from ruppert.ir.structural import Solve, Sum, Take, View
from ruppert.ir.verify import InvalidProgram, verify

X, V, K = make(State(("x",), ())), make(State(("v",), (3,))), make(Counter(("k",)))
ZERO = number(0)
STARTS = (Assignment(X, ZERO), Assignment(V, arrays.full((3,), 0)))


def draw(lifetime):
    return make(Draw(NORMAL, Call("x", 0, lifetime), ()))


def set_x(value):
    return Assign((Assignment(X, value),))


def program(*step, starts=STARTS, record=X):
    return Program(starts, step, (Record("m", "seen", record),))


def test_a_sound_program_passes():
    loop = Repeat(K, X, 3, (Write(V, (K,), X + draw(Lifetime.STEP)),))
    sound = program(When(X < TIME, (loop,)), set_x(arrays.sum(V)))
    assert verify(sound, Dialect.WRITTEN) is sound


@pytest.mark.parametrize(
    ("unsound", "words"),
    [
        (program(set_x(variable("theta"))), "not in the WRITTEN dialect"),
        (program(set_x(ew.FMA(X, X, X))), "not in the WRITTEN dialect"),
        (program(record=make(Count(), TIME / 2)), "only constants"),
        (program(record=make(State(("other",), ()))), "has no start"),
        (program(starts=(*STARTS, STARTS[0])), "two starts"),
        (program(starts=(Assignment(X, draw(Lifetime.STEP)),)), "needs a step"),
        (program(starts=(Assignment(X, STARTS[1].value),)), "cannot start"),
        (program(set_x(V)), "cannot hold"),
        (program(Assign((Assignment(X, TIME), Assignment(X, ZERO)))), "twice at once"),
        (program(Write(V, (ZERO,), V)), "cannot hold"),
        (program(Write(V, (ZERO, ZERO), X)), "2 indices"),
        (program(Write(V, (V,), X)), "index is not a scalar"),
        (program(When(V, (set_x(TIME),))), "condition is not a scalar"),
        (program(Repeat(K, X, 0, (set_x(K),))), "count and bound"),
        (program(Repeat(K, K, 2, (set_x(K),))), "outside its loop"),
        (program(Repeat(K, X, 2, (set_x(K),)), record=K), "outside its loop"),
        (program(Repeat(K, X, 2, (Repeat(K, X, 2, (set_x(K),)),))), "outer loop"),
    ],
)
def test_an_unsound_program_is_refused(unsound, words):
    with pytest.raises(InvalidProgram, match=words):
        verify(unsound, Dialect.WRITTEN)


@pytest.mark.parametrize("left_over", [draw(Lifetime.STEP), ZERO])
def test_what_a_pass_should_have_replaced_is_refused(left_over):
    with pytest.raises(InvalidProgram, match="not in the KERNEL dialect"):
        verify(Program((), (), (Record("m", "seen", left_over),)), Dialect.KERNEL)


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        (ew.ADD, [V, arrays.arange(4)]),
        (ew.EXP, [V, V]),
        (Sum(), [X]),
        (Take(), [X, X]),
        (View((4,), (0,)), [V]),
        (Solve(), [V, V]),
        (Draw(NORMAL, Call("x", 0, Lifetime.STEP), ()), [X]),
    ],
)
def test_a_node_that_breaks_its_shape_rule_cannot_be_made(op, operands):
    with pytest.raises(GraphError, match="cannot take"):
        make(op, *operands)


def test_a_value_lives_as_briefly_as_its_briefest_part():
    values = [ZERO, *(1 + draw(lifetime) for lifetime in list(Lifetime)[1:])]
    assert [value.lifetime for value in values] == list(Lifetime)
    assert [value.is_constant for value in values] == [True, True, False, False]
    assert (values[1] * values[2]).lifetime is Lifetime.REPLICATION
