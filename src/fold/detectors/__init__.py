"""One file per detector, holding its logic, messages and documentation."""
