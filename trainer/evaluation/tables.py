"""An evaluation as tables, for the terminal, the HTML report and CSV files."""

import re
from collections import Counter
from collections.abc import Sequence

from trainer.evaluation.cells import Cell, Row, Table, build_interval_cell, build_number_cell, build_rate_cell
from trainer.evaluation.metrics import format_fixed_rate
from trainer.evaluation.results import Difference, Evaluation, SweepResult, SystemResult


def build_summary_tables(evaluation: Evaluation) -> dict[str, Table]:
    """Return the tables that have rows, by name."""
    results = evaluation.results
    tables = [
        _build_accuracy_table(results),
        _build_verification_table(results),
        _build_identification_table(results),
        _build_calibration_table(results),
        _build_difference_table(evaluation.differences),
        _build_cost_table(results),
    ]
    return {table.name: table for table in tables if table.rows}


def build_sweep_tables(sweeps: Sequence[SweepResult]) -> list[Table]:
    return [
        Table(
            f"sweep-{sweep.parameter}-{sweep.results[0].name}",
            f"{sweep.results[0].name} by {sweep.parameter}",
            [_build_sweep_row(sweep.parameter, result) for result in sweep.results],
        )
        for sweep in sweeps
    ]


def build_rejection_table(results: Sequence[SystemResult]) -> Table:
    """Count the rejected images by reason, ignoring the numbers in a reason."""
    rows: list[Row] = [
        {"system": result.name, "images": build_number_cell(image_count, "{:,}"), "reason": reason}
        for result in results
        for reason, image_count in Counter(
            re.sub(r"\d[\d.]*", "#", reason) for reason in result.rejection_reasons.values()
        ).most_common()
    ]
    return Table("failures-to-acquire", "Failures to acquire", rows)


def build_curve_tables(results: Sequence[SystemResult]) -> list[Table]:
    """Return the points of the DET and CMC charts."""
    det_rows: list[Row] = [
        {"system": result.name, "FMR": build_rate_cell(point.fmr), "GFRR": build_rate_cell(point.fnmr)}
        for result in results
        for point in result.det
    ]
    cmc_rows: list[Row] = [
        {"system": result.name, "rank": build_number_cell(rank, "{}"), "rate": build_rate_cell(rate)}
        for result in results
        for rank, rate in enumerate(result.cmc, 1)
    ]
    return [Table("det", "DET", det_rows), Table("cmc", "CMC", cmc_rows)]


def _build_accuracy_table(results: Sequence[SystemResult]) -> Table:
    rows: list[Row] = [
        {
            "system": result.name,
            **_build_accuracy_cells(result),
            "failure to acquire": build_rate_cell(result.failure_to_acquire_rate),
            "failure to enrol": build_rate_cell(result.failure_to_enrol_rate),
        }
        for result in results
    ]
    return Table("accuracy", "Accuracy", rows)


def _build_verification_table(results: Sequence[SystemResult]) -> Table:
    rows: list[Row] = [
        {
            "system": result.name,
            "at": f"FMR {format_fixed_rate(point.fixed_fmr)}" if point.fixed_fmr else "EER",
            "threshold": _build_threshold_cell(result, point.threshold),
            "FMR": build_rate_cell(point.fmr),
            "FNMR": build_rate_cell(point.fnmr),
            "GFRR": build_rate_cell(point.gfrr),
        }
        for result in results
        for point in result.at_fixed_fmr
    ]
    return Table("verification", "Verification (1:1): FNMR at fixed FMRs", rows)


def _build_identification_table(results: Sequence[SystemResult]) -> Table:
    rows: list[Row] = [
        {
            "system": result.name,
            "at": f"FPIR {format_fixed_rate(point.fixed_fpir)}",
            "threshold": _build_threshold_cell(result, point.threshold),
            "FPIR": build_rate_cell(point.fpir),
            "FNIR": build_rate_cell(point.fnir),
        }
        for result in results
        for point in result.at_fixed_fpir
    ]
    return Table("identification", "Open-set identification (1:N): FNIR at fixed FPIRs", rows)


def _build_calibration_table(results: Sequence[SystemResult]) -> Table:
    rows: list[Row] = [
        {
            "system": result.name,
            "target FPIR": Cell(f"1 in {1 / rates.target_fpir:,.0f}", {"": rates.target_fpir}),
            "FNIR": build_rate_cell(rates.fnir),
            "FPIR": build_rate_cell(rates.fpir),
            "misidentified": build_rate_cell(rates.misidentification_rate),
        }
        for result in results
        if (rates := result.identification)
    ]
    return Table("door", "Open-set identification (1:N) at the model's own threshold", rows)


def _build_difference_table(differences: Sequence[Difference]) -> Table:
    rows: list[Row] = [
        {
            "A": each.first,
            "B": each.second,
            "error rate": each.metric,
            "A - B": build_interval_cell(each.difference, each.lower_bound, each.upper_bound),
            "p": build_number_cell(each.p_value, "{:.3f}"),
            "better": "A" if each.upper_bound < 0 else "B" if each.lower_bound > 0 else "undecided",
        }
        for each in differences
    ]
    return Table("differences", "Differences, by a paired bootstrap over subjects", rows)


def _build_cost_table(results: Sequence[SystemResult]) -> Table:
    rows: list[Row] = [
        {
            "system": result.name,
            **_build_cost_cells(result),
            "reach the SVM": build_rate_cell(result.svm_rate),
        }
        for result in results
        if result.template_bytes
    ]
    return Table("cost", "Cost", rows)


def _build_sweep_row(parameter: str, result: SystemResult) -> Row:
    value = result.parameters[parameter]
    cell = build_number_cell(value, "{}") if is_number(value) else str(value)
    return {parameter: cell, **_build_accuracy_cells(result), **_build_cost_cells(result)}


def is_number(value: object) -> bool:
    """Any other value of a parameter, a bool included, is a category."""
    return type(value) in (int, float)


def _build_accuracy_cells(result: SystemResult) -> Row:
    """The EER is the mean of two rates, and has the mean of their intervals."""
    fmr, fnmr = result.at_eer.fmr, result.at_eer.fnmr
    bounds = (fmr.lower_bound + fnmr.lower_bound) / 2, (fmr.upper_bound + fnmr.upper_bound) / 2
    rank_one_rate = result.cmc[0] if result.cmc else None
    return {"rank-1": build_rate_cell(rank_one_rate), "EER": build_interval_cell(result.eer, *bounds)}


def _build_cost_cells(result: SystemResult) -> Row:
    return {
        "training": build_number_cell(result.training_seconds, "{:.2f}", "s"),
        "matching": build_number_cell(result.matching_ms, "{:.2f}", "ms"),
        "template": build_number_cell(result.template_bytes, "{:,}", "B"),
    }


def _build_threshold_cell(result: SystemResult, threshold: float) -> Cell:
    return build_number_cell(threshold, "<= {:.4g}" if result.is_distance else "{:.4g}")
