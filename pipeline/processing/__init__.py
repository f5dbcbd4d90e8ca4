"""Recipes, corrections and cache keys, and the runner that applies the stages for jobs and previews."""
