"""An evaluation as text: the terminal's summary, and the sentences that the HTML report shares with it."""

from pathlib import Path

from device.formatting import escape_controls, format_table
from trainer.evaluation.results import Evaluation, LabelCheck
from trainer.evaluation.tables import build_summary_tables, build_sweep_tables
from trainer.label_faults import LabelFaults


def render_text(evaluation: Evaluation) -> str:
    """Return the summary for the terminal, with control characters escaped."""
    tables = [*build_summary_tables(evaluation).values(), *build_sweep_tables(evaluation.sweeps)]
    paragraphs = [
        [
            f"{evaluation.dataset_name}: {format_overview(evaluation)}",
            "Brackets hold 95% confidence intervals. GFRR is FNMR with the failures to acquire and to enrol.",
            *evaluation.notes,
        ],
        *([table.title, *(f"  {line}" for line in format_table(table.list_text_rows()))] for table in tables),
        format_label_check(evaluation.label_check),
        [f"Warning: {warning}" for warning in evaluation.warnings],  # last, where it cannot scroll away
    ]
    return "\n\n".join("\n".join(map(escape_controls, lines)) for lines in paragraphs if lines)


def format_overview(evaluation: Evaluation) -> str:
    folds = "1 fold" if evaluation.fold_count == 1 else f"{evaluation.fold_count} folds"
    images = " ".join(filter(None, [f"{evaluation.image_count:,}", evaluation.modality, "images"]))
    return f"{images} of {evaluation.identity_count:,} identities, {folds}. Protocol {evaluation.protocol}."


def format_label_check(check: LabelCheck | None) -> list[str]:
    """Return a headline, then one line for each fault and each caveat."""
    if not check:
        return ["Labels were not checked: the check needs a --model or a --recipe."]
    if not check.image_count:
        return [f"Labels were not checked conclusively with {check.system_name}.", *check.caveats]
    mislabelled_images = [(Path(path), name) for path, name in check.mislabelled_images]
    messages = LabelFaults(check.duplicate_identities, mislabelled_images).format_messages()
    faults = f"{len(messages) or 'No'} suspected label fault{'' if len(messages) == 1 else 's'}"
    headline = f"{faults} among {check.image_count:,} images, checked with {check.system_name}."
    return [headline, *messages, *check.caveats]
