"""C and C++ through libclang."""
