"""Symbolic execution with merged states. It raises events and knows no detector."""
