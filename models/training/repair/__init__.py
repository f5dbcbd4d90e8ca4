"""Generated damage, and the recipes of the repair networks."""
