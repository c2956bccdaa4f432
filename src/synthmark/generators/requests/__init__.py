"""What a sample can be asked for: a size, conditions, quotas or a period."""
