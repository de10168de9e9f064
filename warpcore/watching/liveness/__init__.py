"""Telling a person from a picture of one. docs/liveness.md says what each level stops."""
