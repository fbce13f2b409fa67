"""Hand slices to a dask cluster, and recover from what goes wrong there."""
