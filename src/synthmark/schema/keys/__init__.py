"""Which columns name subjects, and whose rows these are."""
