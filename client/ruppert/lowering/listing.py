"""A lowered study in words and maths, with its conventions spelt out."""

from typing import Any

from ruppert.frontend.printing import Printer
from ruppert.ir.leaves import State
from ruppert.ir.node import Node
from ruppert.lowering import templates
from ruppert.lowering.method import LoweredMethod, auxiliary_records
from ruppert.lowering.study import Model
from ruppert.spec.model import ArrayFile, Chain, Spec
from ruppert.spec.text import to_yaml

_CONVENTIONS = """\
t starts at 1. Step t uses sample t and turns theta_t into theta_{{t+1}}, written theta'.
With burn-in b, n = T - b and averages cover steps b+1 to T, read {timing} each update.
Records are read after step T, where t = T."""


def listing(spec: Spec, model: Model) -> str:
    problem = model.problem
    lines = [_CONVENTIONS.format(timing="before" if spec.average == "pre" else "after")]
    shape = f"has shape {problem.theta.shape}" if problem.theta.shape else "is a scalar"
    lines.append(f"theta {shape}" + (f" at {model.points[0]}." if model.shaping else "."))
    names = {node: name for name, node in problem.scope.names.items()}
    lines += _section("Samples, shared by all methods", _samples(spec.samples))
    if problem.gradient is not None:
        printer = Printer([problem.gradient], names)
        lines += _section("Gradient", _defined(printer, "grad(theta)", problem.gradient))
    hidden = auxiliary_records(spec)
    for name, method in model.methods.items():
        own = spec.methods[name]
        body = _samples(own.samples) + _method(method, names, hidden)
        lines += _section(f"Method {name}", body)
        if own.use:
            title = (
                f"{own.use}, from {templates.templates()[own.use]['source']}, to copy and change"
            )
            lines += _section(title, to_yaml({name: _written_out(spec, name, model)}).splitlines())
    intervals = {n: i.model_dump(exclude_defaults=True) for n, i in spec.intervals.items()}
    if intervals:
        lines += _section(f"Intervals, at level {spec.level:g}", to_yaml(intervals).splitlines())
    return "\n".join(lines)


def _section(title: str, body: list[str]) -> list[str]:
    return ["", f"{title}:", *(f"  {line}" for line in body)] if body else []


def _samples(samples: dict[str, Any]) -> list[str]:
    def line(name: str, sample: Any) -> str:
        if isinstance(sample, Chain):
            return f"{name} ~ {sample.next}, from sample 0 = {sample.start}"
        return f"{name} is supplied" if isinstance(sample, ArrayFile) else f"{name} ~ {sample}"

    return [line(*entry) for entry in samples.items()]


def _defined(printer: Printer, name: str, node: Node) -> list[str]:
    text = printer(node)
    lines, printer.definitions = [*printer.definitions, f"{name} = {text}"], []
    return lines


def _state_names(states: list[Node[State]], taken: set[str]) -> dict[Node, str]:
    """The user's names, and for Ruppert's own state names such as sum_1 that are still free."""
    taken = taken | {state.op.path[-1] for state in states}
    names: dict[Node, str] = {}
    for state in states:
        *_, role, name = state.op.path
        if role != "state":
            name = f"{role}_{name}"
            while name in taken:
                name += "_"
        names[state] = name
    return names


def _method(method: LoweredMethod, parameters: dict[Node, str], hidden: list[str]) -> list[str]:
    taken = {*parameters.values(), *method.samples.values}
    states = _state_names([update.state for update in method.updates], taken)
    chains = {chain.state: f"previous({name})" for name, chain in method.samples.chains.items()}
    printer = Printer([update.next for update in method.updates], parameters | states | chains)
    lines = [
        line
        for u in method.updates
        for line in _defined(printer, f"start: {states[u.state]}", u.start)
    ]
    for name, setting in {"b": method.burn_in, "step": method.step, "gain": method.gain}.items():
        if setting and setting.value.literal != 0:
            lines += _defined(printer, name, setting.value)
            if setting.value.args:
                printer.name(setting.value, name)
    for update in sorted(method.updates, key=lambda update: update.next.depth):
        lines += _defined(printer, f"{states[update.state]}'", update.next)
        printer.name(update.next, f"{states[update.state]}'")
    after = {chain.state: name for name, chain in method.samples.chains.items()}
    printer = Printer(
        [],
        parameters
        | states
        | after
        | ({method.burn_in.value: "b"} if method.burn_in.value.args else {}),
    )
    for record in method.records:
        if record.name not in ("scaled_gradient_error", *hidden):
            lines += _defined(printer, f"record: {record.name}", record.value)
    if method.per_horizon:
        lines.append("It mentions T, so each horizon is a run of its own, on the same noise.")
    return lines


def _written_out(spec: Spec, name: str, model: Model) -> dict[str, Any]:
    expansion = templates.expand(name, spec.methods[name], model.problem.theta.shape)
    method, options = expansion.method, expansion.options
    update = [f"{option} = {value}" for option, value in options.items()] + (method.update or [])
    written = spec.methods[name].model_dump(exclude_defaults=True, exclude={"use", *options})
    parts = {
        "samples": written.get("samples", {}) | expansion.samples,
        "state": method.state,
        "update": update,
    }
    return written | {key: value for key, value in parts.items() if value}
