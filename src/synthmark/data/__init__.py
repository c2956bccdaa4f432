"""Files, the schema, splits, encoding, repair, the model file and named data sets."""
