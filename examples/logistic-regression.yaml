# Logistic regression on three designs: identity (0), Toeplitz (1) and equicorrelated (2).
parameters:
  d: 5
  rho: 0.5
  beta: linspace(0, 1, d)
  covariances: "[eye(d), toeplitz(rho^linspace(0, d - 1, d)), rho + (1 - rho) * eye(d)]"
sweep:
  design: [0, 1, 2]
samples:
  x: multivariate_normal(zeros(d), covariances[design])
  y: bernoulli(sigmoid(x @ beta))
loss: softplus(x @ theta) - y * (x @ theta)
optimum: beta
start: zeros(d)
step: 2 * t^-0.55
replications: 1000
horizons: [1000, 10_000, 100_000]
