"""Many recordings in, tables and a report out."""
