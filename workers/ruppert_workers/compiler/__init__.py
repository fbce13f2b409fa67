"""From a recursion to machine code, with replications in the SIMD lanes."""
