"""Detectors of faults that are undefined behaviour or can be exploited."""
