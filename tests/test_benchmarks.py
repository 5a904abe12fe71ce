import re
import subprocess
import sys

from support import REPOSITORY


def test_the_feature_benchmarks_agree_with_their_peers_and_report_ratios(drive):
    """Each compares its two sides' results before it times them."""
    command = [sys.executable, "-m", "benchmarks", drive, "gradients", "lmd", "--frames", "4"]
    output = subprocess.check_output(command, cwd=REPOSITORY, text=True)
    assert re.findall(r"(\w+) [\d.]+ ms \(p99.*x", output) == ["autograd", "loop"]
