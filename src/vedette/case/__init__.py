"""What is kept on disk: events in Parquet, inputs and incidents in SQLite."""
