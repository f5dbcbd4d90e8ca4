import subprocess
import sys

import pytest

SCRIPT = """
import resource
from albumen.control import limits
resource.setrlimit(resource.RLIMIT_DATA, (300_000_000, 300_000_000))
allocation = bytes(limits.get_free_memory() - 10_000_000)
print(len(allocation), limits.get_free_memory())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies RLIMIT_DATA to mapped memory")
def test_free_memory_follows_data_limit():
    allocated_bytes, free_bytes = map(int, subprocess.check_output([sys.executable, "-c", SCRIPT]).split())
    assert 200_000_000 < allocated_bytes < 300_000_000 and free_bytes <= 10_000_000
