"""k-means with limits on the clusters' sizes: what they mean, the fit, and the bounds that use them."""
