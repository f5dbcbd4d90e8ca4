"""Objects that run background work for the views. Their methods and signals belong to the main thread."""
