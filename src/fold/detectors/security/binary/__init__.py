"""Rules that only the binary lane has."""
