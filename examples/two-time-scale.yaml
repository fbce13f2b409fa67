# A slow iterate follows a fast one, which tracks a target that the slow one moves.
samples:
  slow_noise: normal(0, 1)
  fast_noise: normal(0, 1)
start: 1
optimum: 0
step: 0.5 * t^-0.8
methods:
  coupled:
    state:
      fast: 0
    update:
      - fast -= t^-0.6 * (fast - theta + fast_noise)
      - theta -= step * (theta + fast + slow_noise)
    record:
      scaled_fast: sqrt(n) * average(fast)
replications: 2000
horizons: [1000, 10_000, 100_000]
