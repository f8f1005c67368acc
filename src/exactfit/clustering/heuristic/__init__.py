"""Find good clusterings. Nothing here proves anything."""

from .schedule import improve, polish, start

__all__ = ["improve", "polish", "start"]
