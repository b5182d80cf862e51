"""What callers know of a function whose body they do not run."""
