# A constant step on Markov noise leaves a bias, which extrapolation removes to first order.
# The chain is the example of Levin et al., arXiv 2508.05570.
parameters:
  stay: 0.3
  A: [[[4, 0], [-2, 4]], [[-2, 0], [2, -2]]]
  b: [[0, 0], [2, 2]]
samples:
  z:
    start: bernoulli(0.5)
    next: where(bernoulli(stay), z, 1 - z)
gradient: A[z] @ theta - b[z]
start: [1, 1]
step: 0.01
burn_in: 900
methods:
  sgd: {}
  extrapolated:
    use: richardson_romberg
record:
  bias: average(theta) - optimum
replications: 2000
horizons: [10_000, 100_000]
