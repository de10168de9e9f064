"""Benchmark protocols, metrics and plots."""
