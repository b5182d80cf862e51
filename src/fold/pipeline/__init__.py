"""Inputs, linking and scheduling: everything between a command and a report."""
