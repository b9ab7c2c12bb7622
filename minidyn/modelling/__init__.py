"""Single-table design: entity types, SQL across them, and keys from access patterns."""
