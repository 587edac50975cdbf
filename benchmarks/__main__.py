"""Print tables of results, and first measure whatever is not stored.

python -m benchmarks SUBJECT[.TABLE] ...   print the tables
python -m benchmarks check                 look for a loss of accuracy or speed, in ten minutes
python -m benchmarks release [REV]         compare results, speed and examples with a release
python -m benchmarks docs                  copy the stored tables into the docs
python -m benchmarks pictures              draw the docs' pictures
"""

import argparse
import io
import sys
from contextlib import redirect_stdout, suppress

from benchmarks import check, release, report, store, tables

COMMANDS = {"check": check.run, "docs": report.write_tables, "pictures": report.draw_pictures}


def announce(name, printers, again):
    """Say how long the runs to be done took when they were last measured."""
    with store.stored_only() as asked, redirect_stdout(io.StringIO()):
        for printer in printers:
            with suppress(TypeError, AttributeError):  # a table that cannot show a missing run
                printer()
    if again:
        store.PENDING.update(dict.fromkeys(asked, True))
    due = [key for key, is_stored in asked.items() if store.PENDING.data.get(key, not is_stored)]
    known = [store.DURATIONS.data[key] for key in due if key in store.DURATIONS.data]
    line = f"{name}: {len(due)} of {len(asked)} runs are to be done."
    if known:
        line += f" Last time, {len(known)} of those took {sum(known) / 60:.0f} minutes in all."
    print(line, end="\n\n", flush=True)


def main(arguments=None):
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments[:1] == ["release"]:  # it has options of its own
        return release.run(arguments[1:])
    parser = argparse.ArgumentParser(
        usage=__doc__, epilog=f"Subjects: {', '.join(tables.subjects())}."
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument(
        "--again", action="store_true", help="measure the stored runs again; resume without it"
    )
    options = parser.parse_args(arguments)
    if not options.names:
        return parser.print_help()
    if len(options.names) == 1 and options.names[0] in COMMANDS:
        return COMMANDS[options.names[0]]()
    try:
        found = {name: tables.find(name) for name in options.names}
    except LookupError as error:
        parser.error(str(error))
    for name, (_, printers) in found.items():
        announce(name, printers, options.again)
    for module, printers in found.values():
        print(module.__doc__, end="\n\n")
        for printer in printers:
            printer()


if __name__ == "__main__":
    sys.exit(main())
