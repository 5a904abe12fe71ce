"""Calibrated confidence, predicted IoU and unknown-object masks for cameras and lidars."""

import os
import sys

# Both libraries report usage by default, and read these once, when they are first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# torch's idle threads spin for many milliseconds, which halves the speed of nodes that share the
# cores. This, too, is read once.
if "torch" not in sys.modules and "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
