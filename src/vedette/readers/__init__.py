"""Evidence to event tables. Readers state facts and leave judgement to the detectors."""
