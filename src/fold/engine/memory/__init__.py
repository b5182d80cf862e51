"""Objects and their contents, the state of a path, and the operations on both."""
