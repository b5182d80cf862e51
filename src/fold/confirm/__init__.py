"""Confirms findings: by a deeper bounded check, or by running the code."""
