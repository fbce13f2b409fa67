"""A small language over LLVM vectors, so that numerical code reads as arithmetic.

No operation here carries a fast-math flag, so results are the same on every CPU and at every
width. A value of width 1 is the same in all lanes, and widens when it meets a wider one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from llvmlite import ir

F64, I64, I32, BOOL = ir.DoubleType(), ir.IntType(64), ir.IntType(32), ir.IntType(1)
POINTER = ir.PointerType()
Like: TypeAlias = "Lanes | float"


def _binary(on_floats: str, on_integers: str, *, swap: bool = False) -> Callable[..., "Lanes"]:
    def method(self: "Lanes", other: Like) -> "Lanes":
        a, b = unify(other, self) if swap else unify(self, other)
        instruction = getattr(self.code.builder, on_floats if self.is_float else on_integers)
        return Lanes(self.code, instruction(a.value, b.value))

    return method


def _comparison(symbol: str) -> Callable[["Lanes", Like], "Lanes"]:
    def method(self: "Lanes", other: Like) -> "Lanes":
        builder = self.code.builder
        on_floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        compare = on_floats if self.is_float else builder.icmp_signed
        return Lanes(self.code, compare(symbol, *(x.value for x in unify(self, other))))

    return method


@dataclass(frozen=True, eq=False)
class Lanes:
    """A vector of floats, integers or truth values."""

    code: "Code"
    value: Any

    __add__, __radd__ = _binary("fadd", "add"), _binary("fadd", "add", swap=True)
    __sub__, __rsub__ = _binary("fsub", "sub"), _binary("fsub", "sub", swap=True)
    __mul__, __rmul__ = _binary("fmul", "mul"), _binary("fmul", "mul", swap=True)
    __truediv__, __rtruediv__ = _binary("fdiv", ""), _binary("fdiv", "", swap=True)
    __and__, __or__, __xor__ = _binary("", "and_"), _binary("", "or_"), _binary("", "xor")
    __lshift__, __rshift__ = _binary("", "shl"), _binary("", "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ["<", "<=", ">", ">="])
    equals, differs = _comparison("=="), _comparison("!=")

    @property
    def width(self) -> int:
        return int(self.value.type.count)

    @property
    def element(self) -> Any:
        return self.value.type.element

    @property
    def is_float(self) -> bool:
        return bool(self.element == F64)

    @property
    def scalar(self) -> Any:
        return self.code.builder.extract_element(self.value, I32(0))

    def __neg__(self) -> "Lanes":
        return Lanes(self.code, self.code.builder.fneg(self.value)) if self.is_float else 0 - self

    def __invert__(self) -> "Lanes":
        return self ^ -1

    def __abs__(self) -> "Lanes":
        return intrinsic("fabs", self)

    def like(self, number: float) -> "Lanes":
        return self.code.constant(number, self.element, self.width)

    def widen(self, width: int) -> "Lanes":
        if self.width == width:
            return self
        return self.shuffled(self, [0] * width)

    def shuffled(self, other: "Lanes", places: Sequence[int]) -> "Lanes":
        """Places count through these lanes, and then through the other's."""
        order = ir.Constant(ir.VectorType(I32, len(places)), list(places))
        return Lanes(self.code, self.code.builder.shuffle_vector(self.value, other.value, order))

    def lane(self, place: "Lanes") -> "Lanes":
        return self.code.uniform(self.code.builder.extract_element(self.value, place.scalar))

    def cast(self, instruction: str, element: Any) -> "Lanes":
        convert = getattr(self.code.builder, instruction)
        return Lanes(self.code, convert(self.value, ir.VectorType(element, self.width)))

    def bits(self) -> "Lanes":
        return self.cast("bitcast", I64)

    def from_bits(self) -> "Lanes":
        return self.cast("bitcast", F64)

    def as_bits(self) -> "Lanes":
        """Truth values as the bits of one integer."""
        packed = self.code.builder.bitcast(self.value, ir.VectorType(ir.IntType(self.width), 1))
        return Lanes(self.code, packed).cast("zext", I64)

    def any(self) -> "Lanes":
        return self.as_bits().differs(0)


def join(parts: Sequence[Lanes]) -> Lanes:
    """End to end. Their count is a power of two."""
    if len(parts) == 1:
        return parts[0]
    first, second = join(parts[: len(parts) // 2]), join(parts[len(parts) // 2 :])
    return first.shuffled(second, range(2 * first.width))


def unify(*values: Like) -> list[Lanes]:
    known = [value for value in values if isinstance(value, Lanes)]
    widest = max(known, key=lambda value: value.width)
    return [v.widen(widest.width) if isinstance(v, Lanes) else widest.like(v) for v in values]


def intrinsic(name: str, *operands: Like) -> Lanes:
    args = unify(*operands)
    code, kind = args[0].code, args[0].value.type
    full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    return Lanes(code, code.call(full_name, kind, *(arg.value for arg in args)))


def fma(a: Like, b: Like, c: Like) -> Lanes:
    """a * b + c with one rounding, in software where the CPU lacks the instruction."""
    return intrinsic("fma", a, b, c)


def select(mask: Lanes, yes: Like, no: Like) -> Lanes:
    if not isinstance(yes, Lanes) and not isinstance(no, Lanes):
        yes = mask.code.constant(yes, F64)
    a, b = unify(yes, no)
    width = max(mask.width, a.width)
    return Lanes(mask.code, mask.code.builder.select(*(x.widen(width).value for x in (mask, a, b))))


def piecewise(mask: Lanes, usual: Callable[[], Lanes], other: Callable[[], Lanes]) -> Lanes:
    """`select(mask, usual(), other())`, which skips a piece that no lane needs."""
    code = mask.code
    result = code.variable(code.constant(0, F64, mask.width))
    with code.when(mask.any()):
        result.set(usual())
    with code.when((~mask).any()):
        result.set(select(mask, result.get(), other()))
    return result.get()


@dataclass(frozen=True)
class Address:
    """A place in an array of 8-byte words."""

    code: "Code"
    pointer: Any

    def __add__(self, words: Like) -> "Address":
        offset = words.scalar if isinstance(words, Lanes) else I64(words)
        return Address(self.code, self.code.builder.gep(self.pointer, [offset], source_etype=I64))

    def load(self, width: int = 1, element: Any = F64) -> Lanes:
        kind = ir.VectorType(element, width)
        return Lanes(self.code, self.code.builder.load(self.pointer, typ=kind, align=8))

    def store(self, value: Lanes) -> None:
        self.code.builder.store(value.value, self.pointer, align=8)

    def follow(self) -> "Address":
        return Address(self.code, self.code.builder.load(self.pointer, typ=POINTER, align=8))

    def pairs(self, offsets: Sequence[Lanes]) -> tuple[Lanes, Lanes]:
        """Two neighbouring floats for each lane, as two vectors. It beats two gathers by far."""
        even, odd = (join([(self + offset).load(2) for offset in offsets[k::2]]) for k in (0, 1))
        places = [k + j for k in range(0, even.width, 2) for j in (0, even.width)]
        return even.shuffled(odd, places), even.shuffled(odd, [k + 1 for k in places])

    def gather(self, words: Lanes) -> Lanes:
        """Each lane's float from its own offset."""
        code, width = self.code, words.width
        every, zero = code.constant(1, BOOL, width), code.constant(0, F64, width)
        name, kind = f"llvm.masked.gather.v{width}f64.v{width}p0", zero.value.type
        return Lanes(
            code, code.call(name, kind, self._each(words), I32(8), every.value, zero.value)
        )

    def scatter(self, words: Lanes, value: Lanes, mask: Lanes | None) -> None:
        """Each lane's float to its own offset, in all lanes or in those of the mask."""
        code, width = self.code, words.width
        lanes = code.constant(1, BOOL, width) if mask is None else mask.widen(width)
        name = f"llvm.masked.scatter.v{width}f64.v{width}p0"
        code.call(name, ir.VoidType(), value.value, self._each(words), I32(8), lanes.value)

    def _each(self, words: Lanes) -> Any:
        pointers = self.code.builder.gep(self.pointer, [words.value], source_etype=F64)
        pointers.type = ir.VectorType(POINTER, words.width)
        return pointers


@dataclass(frozen=True)
class Register:
    """A value that changes across branches and loops. LLVM keeps it in registers."""

    code: "Code"
    slot: Any

    def get(self) -> Lanes:
        return Lanes(self.code, self.code.builder.load(self.slot))

    def set(self, value: Lanes) -> None:
        self.code.builder.store(value.widen(self.slot.allocated_type.count).value, self.slot)


class Code:
    """A function being written. Its signature has `p` for an address and `i` for an integer."""

    def __init__(self, module: Any, name: str, signature: str, returns: Any = None) -> None:
        kinds = [{"p": POINTER, "i": I64, "f": F64}[letter] for letter in signature]
        self.function = ir.Function(module, ir.FunctionType(returns or ir.VoidType(), kinds), name)
        self.function.attributes.add("nounwind")
        self._entry = ir.IRBuilder(self.function.append_basic_block())
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self._entry.position_before(self._entry.branch(self.builder.block))
        self.addresses = [Address(self, arg) for arg in self.function.args if arg.type == POINTER]
        self.numbers = [self.uniform(arg) for arg in self.function.args if arg.type != POINTER]

    def constant(self, number: float, element: Any = I64, width: int = 1) -> Lanes:
        one = element(float(number) if element == F64 else int(number))
        vector = ir.FormattedConstant(element, f"splat ({one})")
        vector.type = ir.VectorType(element, width)  # The constructor would repeat the text.
        return Lanes(self, vector)

    def lane_numbers(self, width: int) -> Lanes:
        return Lanes(self, ir.Constant(ir.VectorType(I64, width), list(range(width))))

    def uniform(self, scalar: Any) -> Lanes:
        empty = ir.Constant(ir.VectorType(scalar.type, 1), ir.Undefined)
        return Lanes(self, self.builder.insert_element(empty, scalar, I32(0)))

    def variable(self, initial: Lanes) -> Register:
        variable = Register(self, self._entry.alloca(initial.value.type))
        variable.set(initial)
        return variable

    def call(self, name: str, returns: Any, *args: Any) -> Any:
        module = self.function.module
        if name not in module.globals:
            ir.Function(module, ir.FunctionType(returns, [arg.type for arg in args]), name)
        return self.builder.call(module.globals[name], args)

    def run(self, name: str, *args: "Address | Lanes") -> None:
        values = (arg.pointer if isinstance(arg, Address) else arg.scalar for arg in args)
        self.call(name, ir.VoidType(), *values)

    @contextmanager
    def on_entry(self) -> Iterator[None]:
        here, self.builder = self.builder, self._entry
        yield
        self.builder = here

    @contextmanager
    def when(self, condition: Lanes) -> Iterator[None]:
        body, after = self.function.append_basic_block(), self.function.append_basic_block()
        self.builder.cbranch(condition.scalar, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(after)
        self.builder.position_at_end(after)

    @contextmanager
    def repeat(self, condition: Callable[[], Lanes]) -> Iterator[None]:
        test, body, after = (self.function.append_basic_block() for _ in range(3))
        self.builder.branch(test)
        self.builder.position_at_end(test)
        self.builder.cbranch(condition().scalar, body, after)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(test)
        self.builder.position_at_end(after)

    @contextmanager
    def loop(self, start: Like, stop: Lanes, step: Like = 1) -> Iterator[Lanes]:
        counter = self.variable(unify(start, stop)[0])
        with self.repeat(lambda: counter.get() < stop):
            yield (index := counter.get())
            counter.set(index + step)

    def finish(self) -> None:
        self.builder.ret_void()

    def finish_early(self) -> None:
        self.finish()
        self.builder.position_at_end(self.function.append_basic_block())
