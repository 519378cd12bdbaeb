"""How triggerers pass results to each other, through the state of one asset."""
