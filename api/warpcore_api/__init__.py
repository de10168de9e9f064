"""The REST service and its web console."""
