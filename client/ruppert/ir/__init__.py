"""The one representation of a study, which the compiler and the theory both read.

A primitive's rules are written in other primitives, so `node`, `elementwise`, `structural` and
`arrays` refer to each other. They load correctly from `node`, which is why it is imported here.
"""

from ruppert.ir import node

__all__ = ["node"]
