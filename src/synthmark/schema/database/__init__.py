"""The schema of several tables: their keys, which of them are reference data, and whose rows they hold."""
