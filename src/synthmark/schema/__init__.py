"""What is known about a data set: its columns, layout, subjects and rules, and what may be released."""
