"""The DB memory panel: the query slot or predicate word that matters at the cursor."""
