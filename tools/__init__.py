"""Scripts that rebuild the learned files in the package."""
