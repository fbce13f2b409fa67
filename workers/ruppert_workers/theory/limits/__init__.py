"""The optimum, and what holds as the horizon grows: limiting covariances and tail indices."""
