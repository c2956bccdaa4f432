"""Rare events in streams: preparing a stream, temporal augmentation, and the DSN classifier."""

from synthmark.streams.dsn import DSNClassifier
from synthmark.streams.preparation import Stream, prepare_stream
from synthmark.streams.tam import TAM

__all__ = ["TAM", "DSNClassifier", "Stream", "prepare_stream"]
