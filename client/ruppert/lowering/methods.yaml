# Options become temporaries at the top of the update, so they may mention t, T and parameters.
heavy_ball:
  source: Polyak (1964)
  options: {momentum: 0.9}
  state: {velocity: 0}
  update:
    - velocity = momentum * velocity + grad(theta)
    - theta = theta - step * velocity

nesterov:
  source: Nesterov (1983), in the form of Sutskever, Martens, Dahl and Hinton (2013)
  options: {momentum: 0.9}
  state: {velocity: 0}
  update:
    - velocity = momentum * velocity - step * grad(theta + momentum * velocity)
    - theta = theta + velocity

adam:
  source: Kingma and Ba (2015)
  options: {beta1: 0.9, beta2: 0.999, epsilon: 1.0e-8}
  state: {first: 0, second: 0}
  update:
    - g = grad(theta)
    - first = beta1 * first + (1 - beta1) * g
    - second = beta2 * second + (1 - beta2) * g^2
    - theta = theta - step / (1 - beta1^t) * first / (sqrt(second * (1 / (1 - beta2^t))) + epsilon)

adagrad:
  source: Duchi, Hazan and Singer (2011), diagonal form
  options: {epsilon: 1.0e-8}
  state: {squares: 0}
  update:
    - g = grad(theta)
    - squares = squares + g^2
    - theta = theta - step * g / (sqrt(squares) + epsilon)

clipped_sgd:
  source: Gorbunov, Danilova and Gasnikov (2020)
  options: {threshold: 1}
  update:
    - g = grad(theta)
    - theta = theta - step * minimum(1, threshold / norm(g)) * g

projected_sgd:
  source: Kushner and Clark (1978)
  options: {radius: 1.0e+300, low: -1.0e+300, high: 1.0e+300}
  one_of: [[radius], [low, high]]
  update:
    - moved = clip(theta - step * grad(theta), low, high)
    - theta = minimum(1, radius / norm(moved)) * moved

richardson_romberg:
  source: Dieuleveut, Durmus and Bach (2020)
  state: {fine: theta, coarse: theta}
  update:
    - fine = fine - step * grad(fine)
    - coarse = coarse - 2 * step * grad(coarse)
    - theta = 2 * fine - coarse

root_sgd:
  source: Li, Mou, Wainwright and Jordan (2022)
  state: {estimate: 0, before: theta}
  update:
    - estimate = grad(theta) + (t - 1) / t * (estimate - grad(before))
    - before = theta
    - theta = theta - step * estimate

storm:
  source: Cutkosky and Orabona (2019), with a given step and weight
  options: {weight: t^(-2/3)}
  state: {estimate: 0, before: theta}
  update:
    - estimate = grad(theta) + (t > 1) * (1 - weight) * (estimate - grad(before))
    - before = theta
    - theta = theta - step * estimate

spsa:
  source: Spall (1992)
  options: {perturbation: t^-0.101}
  samples:
    direction: rademacher(size={size})
  update:
    - rise = loss(theta + perturbation * direction) - loss(theta - perturbation * direction)
    - theta = theta - step / (2 * perturbation) * rise * direction
