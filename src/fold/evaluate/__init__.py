"""Measures Fold on corpora. It reads reports only, and knows nothing of the engine."""
