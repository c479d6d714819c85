"""The command that fits a model on a table of answers."""

import shlex

from handful.data.roles import LABEL_NAMES
from handful.labelling.answers import Answers
from handful.options import Options, as_list


def fit_command(answers: Answers) -> str:
    """With whatever `fit` could not tell, or might tell otherwise, from the labelled rows alone."""
    source, sheet, state = answers.source, answers.sheet, answers.state
    options, columns = source.options, sheet.table
    words = [] if sheet.label.lower() in LABEL_NAMES else ["--label", sheet.label]
    if state.task == "regress" or any(name[0].isdigit() for name in state.classes):
        words += ["--task", "regress" if state.task == "regress" else "classify"]
    other_label = [name for own in LABEL_NAMES if (name := columns.find(own)) and name != sheet.label]
    for option, names in (("--use", as_list(options.use)), ("--ignore", [*as_list(options.ignore), *other_label])):
        kept = [
            part for name in names for part in ([name] if columns.find(name) else name.split(",")) if columns.find(part)
        ]
        words += [word for name in kept for word in (option, name)]
    words += [word for name in sheet.series_columns() for word in ("--series", name)]
    words += [word for name in as_list(options.encoder) for word in ("--encoder", name)]
    words += ["--effort", options.effort] * (options.effort != Options.effort)
    return shlex.join(["handful", "fit", str(answers.path), *words])
