"""`trees` for rows that belong together: one model of parents and children, for groups in a table and for databases."""
