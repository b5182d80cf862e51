"""From observations to findings, and what hides or accepts them."""
