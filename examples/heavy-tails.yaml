# With df <= 2 the noise has infinite variance. Clipping restores a normal limit.
sweep:
  df: [1.5, 2.5, 5]
samples:
  x: student_t(df)
loss: 0.5 * (theta - x)^2
start: 3
step: t^-0.6
methods:
  sgd: {}
  clipped:
    use: clipped_sgd
    threshold: 2
replications: 2000
horizons: [1000, 100_000]
