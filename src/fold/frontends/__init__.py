"""Frontends turn programs into IR."""
