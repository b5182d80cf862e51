"""Models of the C library and POSIX."""
