"""Faults of JavaScript, TypeScript and Python, and secrets in any text."""
