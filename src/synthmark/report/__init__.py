"""Figures, tables and HTML, drawn from plain result records."""
