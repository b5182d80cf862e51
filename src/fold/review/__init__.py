"""`fold review`: how risky a change is, and why."""
