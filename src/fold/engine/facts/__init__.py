"""What the whole program shows, worked out before any function is executed."""
