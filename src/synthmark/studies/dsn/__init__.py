"""The dynamic separation network."""

READS_STREAMS = True
