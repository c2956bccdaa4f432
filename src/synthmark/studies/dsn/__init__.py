"""The dynamic separation network."""
