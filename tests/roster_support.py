"""Reading what the `device` command reports about a roster, and damaging a roster's rows."""

import json
from unittest.mock import patch

from tests.support import execute_sql

_CHECK_CONFIG = '[pins]\nrelay = 17\nsimulated = "pins"\n'


def read_log(device, *options):
    return [json.loads(line) for line in device("log", "--json", *options).splitlines()]


def list_log_values(device, field_name, *options):
    return [entry[field_name] for entry in read_log(device, *options)]


def check_roster(device):
    """Run `device check`, and return "status detail" for each row about the roster."""
    (device.directory / "check.toml").write_text(_CHECK_CONFIG)
    with patch("device.service.diagnostics._check_camera", return_value=[]):  # a burst takes seconds
        result = device.run_command("check", "--config", device.directory / "check.toml")
    rows = [line.split(maxsplit=2) for line in result.stdout.splitlines()]
    assert bool(result.exit_code) == any(row[0] == "FAILED" for row in rows), result.stderr
    return [f"{status} {detail}" for status, component, detail in rows if component == "roster"]


def write_backup(device, file_name="door.backup"):
    device("backup", device.directory / file_name, device.passphrase_option)
    return device.directory / file_name


def restore_backup(device, path):
    """Run `restore --replace`, which must succeed, and return its warnings."""
    result = device.run_command("restore", "--replace", path, device.passphrase_option)
    assert result.exit_code == 0, result.stderr
    return result.stderr


def flip_bit(device, table, column, condition, *values):
    """Flip one bit in the middle of a BLOB, in the first row that meets `condition`."""
    query = f"SELECT rowid, {column} FROM {table} WHERE {condition}"
    rowid, content = execute_sql(device.state_directory, query, *values)[0]
    damaged = bytearray(content)
    damaged[len(damaged) // 2] ^= 1
    execute_sql(device.state_directory, f"UPDATE {table} SET {column} = ? WHERE rowid = ?", damaged, rowid)
