"""Work that outlasts a request: imports, rebuilds and long searches."""
