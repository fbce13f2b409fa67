# Which intervals still cover when the gradient uses the mean of all past samples?
samples:
  x: normal(0, 1)
loss: 0.5 * (theta - x)^2 + log(cosh(theta))
start: 2
step: 0.5 * t^-0.65
methods:
  fresh:
    label: Fresh sample
  history:
    label: Historical mean
    gain: 1 / t
intervals:
  oracle: {use: oracle}
  plug_in: {use: plug_in}
  random_scaling: {use: random_scaling}
  batch_means: {use: batch_means, size: n^0.75}
  bootstrap: {use: bootstrap, copies: 50, form: standard_error}
replications: 2000
horizons: [1000, 10_000, 100_000]
