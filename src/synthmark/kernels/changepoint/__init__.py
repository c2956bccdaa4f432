"""Change points: the costs of a segment, and the searches that minimise them."""
