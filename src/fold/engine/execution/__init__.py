"""Control flow: blocks, loops and calls."""
