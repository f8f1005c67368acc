"""Lower bounds for any number of points. Each file states its inequality and why it holds."""
