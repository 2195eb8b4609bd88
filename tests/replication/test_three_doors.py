"""No revocation is undone by a change that had not seen it, and doors converge whatever the order.

Set EARIS_SEED_COUNT for a longer run. A failure prints the operations that led to it.
"""

import os
import random
from contextlib import closing

import pytest

from device.storage import database
from tests.replication.site_model import Site

SEED_COUNT = int(os.environ.get("EARIS_SEED_COUNT", "14"))
OPERATION_COUNT = 120


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_doors_keep_revocations_and_converge(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(database, "_PRAGMAS", f"{database._PRAGMAS} PRAGMA synchronous = OFF;")
    monkeypatch.setattr(os, "urandom", random.Random(f"ids {seed}").randbytes)
    with closing(Site(tmp_path, seed)) as site:
        monkeypatch.setattr("device.domain.time.datetime", site)
        site.install_models()
        for _ in range(OPERATION_COUNT):
            site.run_random_operation()
        site.assert_doors_converge()
