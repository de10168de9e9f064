"""Work that outlasts a request: imports, rebuilds, searches, grouping and review."""
