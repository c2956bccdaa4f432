"""The one training loop and devices. Importing this package does not import torch."""
