"""The commands: each parses, calls and prints. Heavy imports wait until a command needs them."""

from synthmark.cli import examples, generating, inspecting, scoring, studying, suite
from synthmark.cli.common import app

__all__ = ["app", "examples", "generating", "inspecting", "scoring", "studying", "suite"]
