"""From the text of expressions to the IR, and back."""
