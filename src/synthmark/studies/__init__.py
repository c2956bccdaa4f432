"""A folder for each paper: its data, published figures, run and page. Deleting one removes that study alone."""
