"""What coordinates: the API, the job queue, dispatch, merging and summaries."""
