"""The tasks of the audit."""
