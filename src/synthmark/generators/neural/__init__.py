"""Methods that are torch networks, and their encodings."""
