"""Folders, zips, CSV files and exports: the one place that says who a file shows."""
