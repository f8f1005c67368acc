"""Find good manifolds. Nothing here proves anything."""
