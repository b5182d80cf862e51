"""What the functions do whose bodies are not in sight."""
