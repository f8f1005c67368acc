"""Find good clusterings. Nothing here proves anything."""

from .schedule import Breeding, polish

__all__ = ["Breeding", "polish"]
