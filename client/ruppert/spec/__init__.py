"""The spec: its schema, and reading it from files, presets, dicts and flags."""
