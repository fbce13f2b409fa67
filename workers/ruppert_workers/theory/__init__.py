"""What can be said of a study without simulating it: its optimum, limits and exact moments."""
