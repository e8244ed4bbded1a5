"""Windows event logs: every event as a message, and the logins and actions among them."""
