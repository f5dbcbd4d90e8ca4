"""The pages, panels and dialogs of the main window."""
