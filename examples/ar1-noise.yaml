# Correlated noise inflates the variance of the average by (1 + phi) / (1 - phi).
sweep:
  phi: [-0.5, 0, 0.5, 0.8]
samples:
  noise:
    start: normal(0, 1)
    next: phi * noise + sqrt(1 - phi^2) * normal(0, 1)
gradient: theta - noise
optimum: 0
start: 1
step: 0.5 * t^-0.6
replications: 2000
horizons: [1000, 100_000]
