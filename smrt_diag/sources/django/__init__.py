"""A Django project's models as a declared schema."""
