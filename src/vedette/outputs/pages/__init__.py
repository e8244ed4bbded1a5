"""What the report and the console share: templates, their stylesheet, and pictures."""
