# Zap (Devraj and Meyn 2017): a 1/t step, scaled by a faster running estimate of the Jacobian.
parameters:
  d: 3
  beta: ones(d)
  scales: [1, 0.5, 0.2]
samples:
  x: normal(0, scales)
  y: x @ beta + normal(0, 1)
loss: 0.5 * (y - x @ theta)^2
start: zeros(d)
methods:
  averaged:
    step: t^-0.55
  zap:
    step: 1 / (t + 5)
    state:
      jacobian: eye(d)
    update:
      - jacobian += (t + 5)^-0.85 * (outer(x, x) - jacobian)
      - theta -= step * solve(jacobian, grad(theta))
record:
  scaled_last: sqrt(T) * (theta - optimum)
replications: 1000
horizons: [1000, 10_000, 100_000]
