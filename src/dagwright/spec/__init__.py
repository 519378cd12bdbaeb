"""The language as typed models, and the rules that turn its values into Python values."""
