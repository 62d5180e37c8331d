"""The experiments that ship with the package. Each is also a script."""
