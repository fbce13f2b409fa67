"""Cut a prepared study into batches and blocks."""
