"""CompreFace's REST API, as a thin layer over our own calls. docs/compreface.md lists what differs."""
