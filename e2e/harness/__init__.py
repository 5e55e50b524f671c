"""What end-to-end tests are written with. The fixtures are in conftest.py."""

from harness.cluster import Cluster
from harness.commands import BINARY, ROOT, TOOLS, listening, relayout, run
from harness.kube import Json, Kube, is_ready, name_of, uids
from harness.layout import (
    SIMULATOR_IMAGE,
    Layout,
    chat_suite,
    merged,
    sim_env,
    small_layout,
    small_sweep,
    tp2_candidate,
)
from harness.load import StreamingLoad
from harness.operator import Operator
from harness.waiting import wait_until
from harness.watching import GpuWatch

__all__ = [
    "BINARY",
    "ROOT",
    "SIMULATOR_IMAGE",
    "TOOLS",
    "Cluster",
    "GpuWatch",
    "Json",
    "Kube",
    "Layout",
    "Operator",
    "StreamingLoad",
    "chat_suite",
    "is_ready",
    "listening",
    "merged",
    "name_of",
    "relayout",
    "run",
    "sim_env",
    "small_layout",
    "small_sweep",
    "tp2_candidate",
    "uids",
    "wait_until",
]
