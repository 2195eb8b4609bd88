"""The `trainer` command, run in this process."""

from click.testing import CliRunner

from trainer.cli import app


def run_trainer(*arguments):
    """Run a command that must succeed or raise, and return its standard output."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
