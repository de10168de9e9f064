"""The papers' algorithms, their options, alignments and thresholds."""
