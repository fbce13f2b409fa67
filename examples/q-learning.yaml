# Q-learning along one trajectory, with actions chosen at random. theta[state, action] is Q.
parameters:
  gamma: 0.6
  P: [[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.1, 0.9]]]
  R: [[0, 0.2], [1, 0.3]]
samples:
  a: bernoulli(0.5)
  s:
    start: 0
    next: categorical(P[s, a])
  r: R[previous(s), a] + normal(0, 0.5)
start: zeros([2, 2])
step: t^-0.6
optimum: none
methods:
  q_learning:
    update:
      - here = previous(s)
      - theta[here, a] += step * (r + gamma * max(theta[s]) - theta[here, a])
record:
  policy: argmax(average(theta), axis=1)
replications: 1000
horizons: [1000, 10_000, 100_000]
