import subprocess
import sys


def test_a_bar_leaves_the_start_method_open():
    script = """
import multiprocessing
from exactfit._core.progress import Progress
bar = Progress("search", True)
bar.update(0.5, None, None, "")
bar.close()
multiprocessing.set_start_method("spawn")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert "gap 50.000%" in done.stderr
