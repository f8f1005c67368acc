"""Proof files. `checker` stands alone, and importing this package loads none of the solver."""

from ._verify import Verification, verify

__all__ = ["Verification", "verify"]
