"""What may be released: labels, ranges and numbers that enough subjects share."""
