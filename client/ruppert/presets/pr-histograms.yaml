# A more accurate gradient can give a noisier average. Both methods see the same samples.
name: pr-histograms
parameters:
  mean: 0
  alpha: 0.65
  step_scale: 0.5
  initial: 2
samples:
  x: normal(mean, 1)
loss: 0.5 * (theta - x)^2 + log(cosh(theta))
start: initial
step: step_scale * t^-alpha
methods:
  fresh:
    label: Fresh sample
  history:
    label: Historical mean
    gain: 1 / t
replications: 10_000
horizons: [1000, 5000, 20_000, 50_000, 100_000, 200_000]
seed: 20261016
figures:
  pr_histograms:
    kind: histograms
  variance_convergence:
    kind: convergence
npz: scaled_pr_draws.npz
