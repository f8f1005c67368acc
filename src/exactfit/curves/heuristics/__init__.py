"""Find good curves. Nothing here proves anything."""
