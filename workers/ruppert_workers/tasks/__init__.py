"""What the service asks of workers, one kind of dask task a file."""
