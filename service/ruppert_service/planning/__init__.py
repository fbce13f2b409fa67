"""Check a study, settle its constants, and cut it into batches and blocks."""
