"""Web servers' access logs. Each layout gives the text fields of `rows.FIELDS`."""
