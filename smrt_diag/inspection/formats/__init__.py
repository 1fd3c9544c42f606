"""The answer as text, and as a diagram."""
