"""Printing figures as Markdown."""

import numpy as np

NOT_RUN = "–"


def table(title, columns, rows):
    print(f"| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, cells in rows.items():
        shown = [NOT_RUN if cell in ("nan", "+nan") else cell for cell in map(str, cells)]
        print(f"| {name} | {' | '.join(shown)} |")
    print(flush=True)


def spread(values):
    deviation = f" ± {np.std(values, ddof=1):.2f}" if len(values) > 1 else ""
    return f"{np.mean(values):.2f}{deviation}"


def mean_of(runs, key, digits=1):
    return f"{np.mean([one[key] if one else np.nan for one in runs]):.{digits}f}"
