"""Models of sequences of events: the lines of a log, or the calls of a trace."""
