"""Rules about the tests of a change. Only `fold review` runs them."""
