"""Engines map the conversion kernel over tasks."""
