"""What library functions do, as rows of effects."""
