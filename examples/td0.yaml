# TD(0) with linear features, along one trajectory of a three-state chain.
parameters:
  gamma: 0.8
  P: [[0.1, 0.6, 0.3], [0.5, 0.2, 0.3], [0.2, 0.3, 0.5]]
  features: [[1, 0], [0.5, 0.5], [0, 1]]
  reward: [1, 0, -1]
samples:
  s:
    start: 0
    next: categorical(P[s])
  here: features[previous(s)]
  target: reward[previous(s)]
gradient: (here @ theta - target - gamma * (features[s] @ theta)) * here
start: zeros(2)
step: t^-0.6
replications: 1000
horizons: [1000, 10_000, 100_000]
