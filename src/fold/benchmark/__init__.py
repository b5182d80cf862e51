"""The corpora of `fold benchmark`, and the guards' cases."""
