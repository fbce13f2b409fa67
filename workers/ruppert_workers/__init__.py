"""What computes: the kernel compiler, random streams, theory, tasks and the block store."""
