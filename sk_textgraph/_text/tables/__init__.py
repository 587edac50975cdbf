"""Tables: a data frame becomes texts whose tokens name their column."""
