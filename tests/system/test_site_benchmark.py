"""Runs the site's benchmark on a little data, and checks its output apart from the timings."""

import re
import sys
import tempfile

from tests.system.support import CHECKOUT, run_command


def run_script(name, *arguments):
    with tempfile.TemporaryDirectory() as directory:
        output = run_command(sys.executable, CHECKOUT / f"benchmarks/{name}.py", directory, *arguments).stdout
    return dict(re.split(r"\s{2,}", line.strip()) for line in output.splitlines() if "  " in line)


def test_new_door_takes_on_everyone_and_admits_its_member():
    rows = run_script("site_scaling", "join", "--people=2")
    assert rows["people"] == "3" and re.fullmatch(r"[1-9]\d* and 0", rows["grants and denials meanwhile"])


def test_every_simulated_door_stores_each_revocation():
    assert run_script("site_scaling", "revoke", "--doors=3", "--count=2")["suspensions stored"] == "6 of 6"
