# A slowly decaying gain has the worst single steps, yet attains the lower bound.
name: attainment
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
  running_mean:
    label: Gain $1/t$
    gain: 1 / t
  large_gain:
    label: Gain $8/t$
    gain: 8 / t
  polynomial_gain:
    label: Gain $t^{-0.6}$
    gain: t^-0.6
replications: 10_000
horizons: [50_000, 200_000, 500_000, 1_000_000]
seed: 20261018
figures:
  attainment_histograms:
    kind: histograms
npz: attainment_draws.npz
