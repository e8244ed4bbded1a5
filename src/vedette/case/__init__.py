"""What is kept on disk: events in Parquet, inputs, incidents and verdicts in SQLite."""
