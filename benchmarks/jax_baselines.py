"""JAX in float64: one jitted scan over the steps. Each function gives a start and a step."""

import functools

import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def run(family, size, replications, setting, step):
    start, advance = family(size, replications, setting)

    def body(carry, now):
        total, theta, rest = carry
        return (total + theta, *advance(theta, rest, *now)), None

    times = (jnp.arange(len(step)), step, jax.random.split(jax.random.key(1), len(step)))
    return jax.lax.scan(body, (0 * start[0], *start), times)[0][0][0]


def gains(size, replications, setting):
    schedule, zeros = setting[1:].reshape(-1, size, 1), jnp.zeros((size, replications))

    def advance(theta, tracked, t, eta, key):
        tracked += schedule[t] * (setting[0] + jax.random.normal(key, (replications,)) - tracked)
        return theta - eta * (theta + jnp.tanh(theta) - tracked), tracked

    return (zeros + 2, zeros), advance


def linear(size, replications, beta):
    def advance(theta, _, t, eta, key):
        noise = jax.random.normal(key, (size + 1, replications))
        x = noise[:size]
        return theta - eta * ((x * (theta - beta[:, None])).sum(0) - noise[size]) * x, None

    return (jnp.zeros((size, replications)), None), advance
