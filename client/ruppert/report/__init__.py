"""Tables of a result, and their forms for LaTeX and for notebooks."""
