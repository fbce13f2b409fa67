"""The expression language: text to syntax, and typed graphs with their calculus."""
