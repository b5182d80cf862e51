"""Code that is hard to maintain, or that misuses a language feature."""
