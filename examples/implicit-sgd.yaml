# Implicit SGD (Toulis and Airoldi 2017) stays stable at steps where plain SGD blows up.
parameters:
  d: 10
  beta: ones(d)
sweep:
  scale: [0.1, 0.3, 1, 3]
samples:
  x: normal(0, 1, size=d)
  y: x @ beta + normal(0, 1)
loss: 0.5 * (y - x @ theta)^2
start: zeros(d)
step: scale * t^-0.6
methods:
  explicit: {}
  implicit:
    update:
      - theta = theta - step / (1 + step * (x @ x)) * grad(theta)
replications: 1000
horizons: [1000, 20_000]
