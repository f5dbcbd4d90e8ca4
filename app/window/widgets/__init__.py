"""Reusable widgets and styling that do not depend on the session."""
