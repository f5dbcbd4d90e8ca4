"""Each migration takes a journal from the version that is its key to the next, inside the caller's transaction."""

from . import version_1

MIGRATIONS = {1: version_1.migrate_journal}
