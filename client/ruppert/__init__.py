"""Monte Carlo studies of stochastic approximation."""
