"""The back end for CPUs: replications are the lanes of LLVM vectors."""
