"""What can be said of a study before it is simulated: its optimum and its limits."""
