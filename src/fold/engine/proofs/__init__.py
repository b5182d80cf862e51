"""Claims about every run of a function. Unlike the search for bugs, they allow for aliases."""
