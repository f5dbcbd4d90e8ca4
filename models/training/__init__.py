"""Training for the built-in model. Needs the `[torch]` extra; the application never imports torch from here."""
