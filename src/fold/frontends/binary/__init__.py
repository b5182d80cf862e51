"""Compiled programs: LIEF reads the container, and SLEIGH P-Code gives the code its meaning."""
