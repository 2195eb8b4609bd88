"""The directory beside a report: its figures, tables and raw scores, listed in a manifest."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from device.domain.errors import EarisError
from device.files import OutputKind, is_missing, open_output
from trainer.evaluation import tables
from trainer.evaluation.bootstrap import REPLICATE_COUNT
from trainer.evaluation.charts import Chart
from trainer.evaluation.csv_files import encode_comparisons, encode_searches, encode_table
from trainer.evaluation.evaluate import Measurement
from trainer.evaluation.results import Evaluation

MANIFEST_NAME = "manifest.json"
GENERATOR = "trainer evaluate"

# An earlier run's files are deleted first, so any that is in the way is someone else's.
_NEW_FILE = OutputKind(f"listed in {MANIFEST_NAME}", lambda _: False)


class _Manifest(msgspec.Struct):
    generator: str
    files: list[str]


def check_directory(directory: Path, force: bool) -> None:
    """Refuse a directory that has content but is not an earlier run's, unless `force` is set."""
    try:
        if is_missing(directory) or not any(directory.iterdir()):
            return
    except OSError as error:
        raise EarisError(f"cannot write {directory}: {error.strerror}") from error
    if not force and not _list_own_files(directory):
        raise EarisError(f"{directory} exists, and is not a report's: choose another name, or add --force")


def write_supplement(
    directory: Path,
    evaluation: Evaluation,
    measurements: Sequence[Measurement],
    charts: Sequence[Chart],
    root: Path,
    force: bool,
) -> None:
    """Replace the files of an earlier run, so that none is stale, and keep all others."""
    contents = _collect_contents(evaluation, measurements, charts, root)
    manifest = {
        "generator": GENERATOR,
        "dataset": evaluation.dataset_name,
        "protocol": evaluation.protocol,
        "seed": evaluation.seed,
        "bootstrap_replicates": REPLICATE_COUNT,
        "versions": evaluation.versions,
        "systems": {number: result.name for number, result in enumerate(evaluation.results, 1)},
        "files": list(contents),
    }
    try:
        directory.mkdir(mode=0o700, exist_ok=True)
        own_paths = _list_own_files(directory)
        for path in (directory / name for name in contents):
            if not force and path not in own_paths and not is_missing(path):
                raise EarisError(f"{path} exists, and is not a report's: move it, or add --force")
        for path in own_paths:
            path.unlink()
    except OSError as error:
        raise EarisError(f"cannot write {directory}: {error.strerror}") from error
    # The manifest is first, so that the next run can replace an interrupted one.
    for name, blocks in {MANIFEST_NAME: [json.dumps(manifest, indent=1).encode()], **contents}.items():
        with open_output(directory / name, _NEW_FILE, force=force) as file:
            file.writelines(blocks)


def _collect_contents(
    evaluation: Evaluation, measurements: Sequence[Measurement], charts: Sequence[Chart], root: Path
) -> dict[str, Iterable[bytes]]:
    contents: dict[str, Iterable[bytes]] = {}
    for chart in charts:
        contents |= {f"{chart.name}.svg": [chart.svg], f"{chart.name}.pdf": [chart.pdf]}
    all_tables = [
        *tables.build_summary_tables(evaluation).values(),
        *tables.build_sweep_tables(evaluation.sweeps),
        *tables.build_curve_tables(evaluation.results),
        tables.build_rejection_table(evaluation.results),
    ]
    contents |= {f"{table.name}.csv": [encode_table(table)] for table in all_tables if table.rows}
    for number, measurement in enumerate(measurements, 1):
        contents[f"comparisons-{number}.csv"] = encode_comparisons(measurement, root)
        if measurement.run.fold_results:
            contents[f"searches-{number}.csv"] = encode_searches(measurement, root)
    return contents


def _list_own_files(directory: Path) -> list[Path]:
    """Return the manifest and the entries of `directory` that it lists, or nothing if it has none."""
    try:
        # Unlike msgspec's decoder, json reads the surrogates of a file name that is not UTF-8.
        manifest = msgspec.convert(json.loads((directory / MANIFEST_NAME).read_bytes()), _Manifest)
    except (OSError, ValueError, msgspec.ValidationError):
        return []
    names = {*manifest.files, MANIFEST_NAME} if manifest.generator == GENERATOR else set()
    return [path for path in directory.iterdir() if path.name in names]
