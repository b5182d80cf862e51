"""From paths, flags and settings to the units of a scan."""
