"""Extraction and analysis as tasks, and where they run."""
