"""How the columns of X relate to each other: clusters and principal components."""
