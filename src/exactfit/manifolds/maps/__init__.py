"""Smooth maps from a template, linear in their coefficients. Each finds nearest points and proves its own measures."""
