"""The parts of the binary lane that stand between its frontend and the report."""
