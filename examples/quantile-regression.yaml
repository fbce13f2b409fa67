# Median regression by the check loss, on three designs: identity (0), Toeplitz (1) and equicorrelated (2).
parameters:
  d: 5
  rho: 0.5
  tau: 0.5
  beta: linspace(0, 1, d)
  covariances: "[eye(d), toeplitz(rho^linspace(0, d - 1, d)), rho + (1 - rho) * eye(d)]"
sweep:
  design: [0, 1, 2]
samples:
  x: multivariate_normal(zeros(d), covariances[design])
  y: x @ beta + normal(0, 1)
loss: (y - x @ theta) * (tau - (y < x @ theta))
optimum: beta
start: zeros(d)
step: 1 * t^-0.55
replications: 1000
horizons: [1000, 10_000, 100_000]
