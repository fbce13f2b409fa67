"""Result folders: their format, their integrity, and the `Result` that reads them."""
