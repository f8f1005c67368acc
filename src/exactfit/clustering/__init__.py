"""k-means with proofs."""
