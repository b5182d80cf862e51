"""Terms, the conditions made of them, and the solver. Nothing here knows of programs."""
