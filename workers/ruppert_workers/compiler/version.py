KERNEL_VERSION = 1
"""Changes with the random stream, an elementary function, or the order of any rounding."""
