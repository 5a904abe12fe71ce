"""Calibrated confidence, predicted IoU and unknown-object masks for cameras and lidars."""

import os

# Both libraries report usage by default, and read these once, when they are first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
