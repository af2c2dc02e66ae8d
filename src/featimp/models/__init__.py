"""The one form that every fitted model is brought to: a tree of parts."""
