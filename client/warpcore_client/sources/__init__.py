"""Listing the files of a collection. The library and the client do it alike, with this code."""
