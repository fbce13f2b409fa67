# The gain that is best for a single step is not the best for the average.
name: gain-sweep
parameters:
  mean: 0
  alpha: 0.65
  step_scale: 0.5
  initial: 2
sweep:
  a: [0.6, 0.75, 1, 1.25, 1.5, 2, 3, 5, 8]
samples:
  x: normal(mean, 1)
loss: 0.5 * (theta - x)^2 + log(cosh(theta))
start: initial
step: step_scale * t^-alpha
methods:
  history:
    label: Gain $a/t$
    gain: a / t
replications: 5000
horizons: [50_000, 200_000]
seed: 20261017
figures:
  gain_sweep:
    kind: sweep
    quantity: [scaled_gradient_error, scaled_average]
    measure: [mean_square, variance]
    mark: 1
npz: gain_draws.npz
