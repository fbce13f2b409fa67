"""JAX in float64: one jitted scan over the steps. Each function gives a start and a step."""

import functools

import jax
import jax.numpy as jnp

from numpy_baselines import td_tables, upper_end

jax.config.update("jax_enable_x64", True)


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def run(family, size, replications, setting, step):
    start, advance = family(size, replications, setting)

    def body(carry, now):
        total, theta, rest = carry
        return (total + theta, *advance(theta, rest, *now)), None

    times = (jnp.arange(len(step)), step, jax.random.split(jax.random.key(1), len(step)))
    total, _, rest = jax.lax.scan(body, (0 * start[0], *start), times)[0]
    return upper_end(*rest, len(step)) if family is quantile else total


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


def logistic(size, replications, beta):
    def advance(theta, _, t, eta, key):
        first, second = jax.random.split(key)
        x = jax.random.normal(first, (size, replications))
        y = jax.random.bernoulli(second, jax.nn.sigmoid(beta @ x))
        return theta - eta * (jax.nn.sigmoid((x * theta).sum(0)) - y) * x, None

    return (jnp.zeros((size, replications)), None), advance


def quantile(size, replications, beta):
    def advance(theta, sums, t, eta, key):
        noise, total = jax.random.normal(key, (size + 1, replications)), sums[0] + theta
        x, sums = noise[:size], (total, sums[1] + total * total, sums[2] + (t + 1) * total)
        return theta - eta * (((x * (theta - beta[:, None])).sum(0) > noise[size]) - 0.5) * x, sums

    zeros = jnp.zeros((size, replications))
    return (zeros, (zeros,) * 3), advance


def td(size, replications, setting):
    keep, alias, reward, features = td_tables(setting)

    def advance(theta, state, t, eta, key):
        u = 10 * jax.random.uniform(key, (replications,))
        at = 10 * state + (column := u.astype(int))
        after = jnp.where(u - column < keep[at], column, alias[at])
        here = features[:, state]
        error = ((here - 0.9 * features[:, after]) * theta).sum(0) - reward[state]
        return theta - eta * error * here, after

    return (jnp.zeros((size, replications)), jnp.zeros(replications, dtype=int)), advance


def adam(size, replications, corrections):
    def advance(theta, moments, t, eta, key):
        g = theta - jax.random.normal(key, theta.shape) - 3 * jnp.sin(2 * theta)
        first, second = 0.9 * moments[0] + 0.1 * g, 0.999 * moments[1] + 0.001 * g * g
        move = corrections[2 * t] * first / (jnp.sqrt(second * corrections[2 * t + 1]) + 1e-8)
        return theta - eta * move, (first, second)

    zeros = jnp.zeros((1, replications))
    return (zeros + 2, (zeros, zeros)), advance


def clipped(size, replications, setting):
    df, threshold = setting

    def advance(theta, _, t, eta, key):
        # Bailey's formula, since jax.random.t runs a slow rejection loop.
        u, v = jax.random.uniform(key, (2, 1, replications))
        x = jnp.sqrt(df * jnp.expm1(-2 / df * jnp.log(1 - u))) * jnp.cos(jnp.pi * v)
        return theta - eta * jnp.clip(theta - x, -threshold, threshold), None

    return (jnp.zeros((1, replications)), None), advance
