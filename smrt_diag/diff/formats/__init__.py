"""Renderings of a diff report."""
