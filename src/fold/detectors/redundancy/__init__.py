"""Code that is there twice, or need not be there."""
