"""Compiled building blocks: vectors, local costs, relaxation steps and bounds."""
