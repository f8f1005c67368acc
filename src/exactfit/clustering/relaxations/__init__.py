"""Lower bounds on k-means that work in any dimension. Each file states its inequality and why it holds."""
