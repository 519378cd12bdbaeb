"""`dagwright diff`: what a change does to the DAGs, and what follows when it is deployed."""
