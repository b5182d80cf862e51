"""Decides which candidates are findings. Every refusal is a named rule."""
