"""From a spec to batches and their constants. Whatever is wrong with a spec is found here."""
