"""The undo and redo stacks for the corrections of a batch."""

from typing import NamedTuple

from .tile import CorrectionsByPart, Tile


class Change(NamedTuple):
    """The corrections of one source, before and after an edit of `tile`."""

    tile: Tile
    before: CorrectionsByPart
    after: CorrectionsByPart


class History:
    def __init__(self) -> None:
        self.undo_stack: list[list[Change]] = []
        self.redo_stack: list[list[Change]] = []
        self._merge_key: object = None

    def push_changes(self, changes: list[Change], merge_key: object = None) -> None:
        """Consecutive pushes with an equal `merge_key`, such as the steps of one slider drag, undo as one."""
        if merge_key is not None and merge_key == self._merge_key:
            merged = {change.tile.photo_id: change for change in self.undo_stack.pop()}
            for change in changes:
                merged[change.tile.photo_id] = merged.get(change.tile.photo_id, change)._replace(after=change.after)
            changes = [*merged.values()]
        self.undo_stack.append(changes)
        self.redo_stack, self._merge_key = [], merge_key

    def undo_changes(self) -> list[Change]:
        """Return the inverse changes, for the caller to apply."""
        return self._transfer_changes(self.undo_stack, self.redo_stack)

    def redo_changes(self) -> list[Change]:
        return self._transfer_changes(self.redo_stack, self.undo_stack)

    def _transfer_changes(self, source: list[list[Change]], destination: list[list[Change]]) -> list[Change]:
        self._merge_key = None
        if not source:
            return []
        destination.append([Change(change.tile, change.after, change.before) for change in source.pop()])
        return destination[-1]
