"""Detectors of what is legal but suspect."""
