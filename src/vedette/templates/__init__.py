"""Message templates: what stays the same when a program writes a line again with other values."""
