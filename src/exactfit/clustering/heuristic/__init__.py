"""Find good clusterings. Nothing here proves anything."""

from .schedule import improve, polish

__all__ = ["improve", "polish"]
