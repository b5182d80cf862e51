"""Files, documents and git, for every package above the engine."""
