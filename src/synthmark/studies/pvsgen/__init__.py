"""PVS-GEN."""
