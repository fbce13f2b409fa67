"""From a job's blocks to its result folder."""
