"""`fold hunt`: from a library's source to inputs that crash it, with harnesses that Fold writes."""
