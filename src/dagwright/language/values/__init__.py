"""Nodes become Python values, by the signatures and annotations of whatever takes them."""
