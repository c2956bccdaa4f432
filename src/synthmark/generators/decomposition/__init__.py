"""What a series is expected to be at each time: its trend, its calendar, and its response to other columns."""
