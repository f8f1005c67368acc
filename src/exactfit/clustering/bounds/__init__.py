"""Lower bounds on k-means. Each file states its inequality and why it holds."""
