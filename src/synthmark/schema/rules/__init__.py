"""The rules that real rows keep."""
