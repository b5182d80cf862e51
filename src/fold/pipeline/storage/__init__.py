"""The cache, and the spool of one scan."""
