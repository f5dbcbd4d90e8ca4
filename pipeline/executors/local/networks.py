"""The loaded models, which are retained between jobs and previews."""

import threading
from collections.abc import Iterable
from typing import Literal

from ....control.throttle import Throttle
from ....models.catalog.resolution import ModelReference
from ....models.loading import load_network
from ....models.network import Device, ProgressCallback
from ....models.weights import staging
from .batcher import Batcher

type Owner = Literal["job", "preview"]
type _Key = tuple[ModelReference, Device]


class NetworkCache:
    def __init__(self, throttle: Throttle, throttle_lock: threading.Condition, report: ProgressCallback) -> None:
        self._throttle, self._throttle_lock, self._report = throttle, throttle_lock, report
        self._batchers: dict[_Key, Batcher] = {}
        """Replaced, never mutated, so that readers need no lock."""
        self._keys_by_owner: dict[Owner, set[_Key]] = {"job": set(), "preview": set()}
        self._lock = threading.RLock()

    def replace_models(self, owner: Owner, references: Iterable[ModelReference], device: Device) -> list[Batcher]:
        """Unload the models that no owner uses any more, then load `references`."""
        keys: list[_Key] = [(reference, device) for reference in references]
        with self._lock:
            self._keys_by_owner[owner] = set(keys)
            used_keys = set().union(*self._keys_by_owner.values())
            self._batchers = {key: batcher for key, batcher in self._batchers.items() if key in used_keys}
            return [self.get_batcher(owner, *key) for key in keys]

    def get_batcher(self, owner: Owner, reference: ModelReference, device: Device) -> Batcher:
        key: _Key = reference, device
        if key in self._keys_by_owner[owner] and (batcher := self._batchers.get(key)):
            return batcher
        with self._lock:
            self._keys_by_owner[owner].add(key)
            if key not in self._batchers:
                network = load_network(reference, device, self._throttle.core_count, self._report)
                self._batchers = {**self._batchers, key: Batcher(network, self._throttle, self._throttle_lock)}
                threading.Thread(target=staging.stage_loaded_files, daemon=True).start()
            return self._batchers[key]

    def estimate_working_bytes(self, photo_count: int) -> int:
        """The models' peak memory use with `photo_count` photos in flight."""
        networks = [batcher.network for batcher in self._batchers.values() if batcher.network.device == "cpu"]
        sizes = [
            network.working_bytes for network in networks for _ in range(min(photo_count, network.max_concurrency))
        ]
        return sum(sorted(sizes, reverse=True)[:photo_count])
