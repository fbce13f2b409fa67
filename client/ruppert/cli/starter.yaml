# yaml-language-server: $schema=ruppert.schema.json

# Numbers, lists, expressions or {file: data.csv}. Each is also a flag: --alpha 0.7
parameters:
  d: 3
  alpha: 0.6
  beta: linspace(0, 1, d)

# Every combination runs on the same noise.
# sweep:
#   alpha: [0.55, 0.6, 0.7]

# Drawn once a step, in this order, and shared by all methods.
samples:
  x: normal(0, 1, size=d)
  y: x @ beta + normal(0, 1)

# Differentiated for you. Write `gradient:` instead if there is no loss.
loss: 0.5 * (x @ theta - y)^2

start: zeros(d)        # theta_1, which fixes theta's shape
step: 0.2 * t^-alpha   # t counts from 1
# optimum: beta        # solved for when it is left out
# burn_in: T / 10      # steps left out of the average

methods:
  sgd: {}
  momentum:            # a built-in; `ruppert explain` prints it for you to copy and change
    use: heavy_ball
    momentum: 0.5
  signed:              # your own recursion
    update:
      - theta = theta - step * sign(grad(theta))

# Anything else to keep at each horizon.
record:
  distance: norm(theta - optimum)

replications: 2000
horizons: [1000, 10_000, 100_000]
seed: 1
