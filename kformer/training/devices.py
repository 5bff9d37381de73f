"""Getting the process and its devices ready for a run."""

from kformer.backend.cluster import join_cluster
from kformer.backend.devices import Devices, find_devices, grow_gpu_memory, warn_of_unused_gpu
from kformer.fast.allocator import keep_freed_memory
from kformer.fast.lanes import open_lanes


def open_devices() -> Devices:
    """Return the devices to train on. This changes the process, as docs/python.md says."""
    keep_freed_memory()
    grow_gpu_memory()
    join_cluster()
    devices = find_devices(lanes=open_lanes())
    warn_of_unused_gpu(devices)
    return devices
