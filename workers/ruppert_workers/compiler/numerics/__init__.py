"""Functions and normals in vector code, from operations that IEEE 754 defines exactly."""
