"""The exact mean and covariance of a method's linearised recursion, at every horizon."""
