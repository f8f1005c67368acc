"""What curves know of trees: enough to notice a fork, and for their bounds to hold with more than two ends."""
