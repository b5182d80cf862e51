"""What a project's build files say about its units, read without running anything."""
