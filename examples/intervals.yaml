# Five kinds of 95% interval for least squares, and how often each covers.
parameters:
  d: 5
  beta: linspace(0.2, 1, d)
samples:
  x: normal(0, 1, size=d)
  y: x @ beta + normal(0, 1)
loss: 0.5 * (y - x @ theta)^2
start: zeros(d)
step: 0.2 * t^-0.51
intervals:
  oracle: {use: oracle}
  plug_in: {use: plug_in}
  random_scaling: {use: random_scaling}
  batch_means: {use: batch_means, size: n^0.755 / 2}
  bootstrap: {use: bootstrap, copies: 50, form: standard_error}
replications: 1000
horizons: [1000, 3000, 10_000, 30_000]
