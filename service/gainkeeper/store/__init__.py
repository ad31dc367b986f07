"""Tables and transactions. Nothing outside this package knows SQLAlchemy."""
