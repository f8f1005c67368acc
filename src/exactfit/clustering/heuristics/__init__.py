"""Find good clusterings. Nothing here proves anything."""

from .breeding import Breeding
from .first import first_fit
from .local import polish

__all__ = ["Breeding", "first_fit", "polish"]
