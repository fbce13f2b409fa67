# SGD that resamples the rows of a file. The optimum is the data's least-squares fit.
# data-set.csv is synthetic: response = 1 + 2 dose - age + normal noise.
parameters:
  X: {file: data-set.csv, key: [intercept, dose, age]}
  Y: {file: data-set.csv, key: response}
  rows: sum(Y == Y)
samples:
  i: categorical(ones(rows) / rows)
loss: 0.5 * (Y[i] - X[i] @ theta)^2
start: zeros(3)
step: 0.3 * t^-0.6
replications: 1000
horizons: [1000, 10_000, 100_000]
