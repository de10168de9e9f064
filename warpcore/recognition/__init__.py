"""From alignments to rankings and verdicts."""
