"""What is proven: a manifold's reach and volume, and a loss that no manifold of that reach can beat."""
