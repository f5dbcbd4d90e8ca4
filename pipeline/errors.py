"""The errors that users are expected to meet. Each message names the cause and, where there is one, the remedy."""


class CannotStart(Exception):
    """The request cannot be carried out as it stands. Nothing was changed."""


class PhotoError(Exception):
    """One photo cannot be restored. The others go on."""


class StorageLost(Exception):
    """A disk is full or a share has gone. Every remaining photo would fail, so the job stops instead."""
