"""Faults that the text of one function shows, with no run. `rules.py` lists the rules."""
