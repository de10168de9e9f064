"""A light client of the warpcore service, with the methods and results of `warpcore.Gallery`."""
