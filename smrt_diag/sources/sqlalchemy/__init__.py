"""SQLAlchemy models as a declared schema."""
