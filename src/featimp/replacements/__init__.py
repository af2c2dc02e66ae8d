"""Which values stand in for a column."""
