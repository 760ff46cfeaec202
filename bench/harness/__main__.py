"""Run alsike beside its peers, and print the ratios as a Markdown table."""

import argparse
import shutil
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from harness import datasets, report
from harness.alsike import REPOSITORY, Alsike, build_release_binary
from harness.comparisons import COMPARISONS
from harness.cores import allowed_cores, pinned_to
from harness.lab import Lab


def existing_path(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("comparisons", nargs="*", metavar="COMPARISON", help=f"any of {', '.join(COMPARISONS)} (default: all)")
    add("--binary", type=existing_path, metavar="PATH", help="use this alsike instead of building one")
    add("--baseline-binary", type=existing_path, metavar="PATH", help="for overhead: a build with no keys or metrics")
    add("--faults", type=int, default=100, help="how many of each kill and swap (default: %(default)s)")
    add("--shapes", default=",".join(datasets.NAMES), help="the data sets to run on (default: %(default)s)")
    add("--scale", type=float, default=1.0, help="multiplies the size of generated data (default: %(default)s)")
    add("--seed", type=int, default=1, help="for generated data and random requests (default: %(default)s)")
    add("--data", type=existing_path, metavar="DIR", help="use its dense.parquet, wide.parquet and shop.parquet")
    add("--gowalla", type=existing_path, metavar="FILE", help="the Gowalla training split: a CSV of user_id,item_id")
    add("--cores", type=int, default=2, help="how many cores each side may train on (default: %(default)s)")
    add("--work", type=Path, default=REPOSITORY / "bench/.work", metavar="DIR", help="for generated data and models")
    options = parser.parse_intermixed_args()
    options.shapes = options.shapes.split(",")

    for given, known in ((options.comparisons, tuple(COMPARISONS)), (options.shapes, datasets.NAMES)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"unknown name {unknown[0]!r}; choose from {', '.join(known)}")
    if options.scale <= 0 or options.faults <= 0:
        parser.error("--scale and --faults must be positive")
    if not 2 <= options.cores <= len(allowed_cores()):
        parser.error(f"--cores must be at least 2 (a server and its load) and at most {len(allowed_cores())} here")
    if missing := [tool for tool in ("wrk", "time") if shutil.which(tool) is None]:
        parser.error(f"install the system packages {', '.join(missing)} first")
    return options


def compare(lab: Lab, name: str, data: str) -> bool:
    """Print one comparison's rows. A failure is a row too, so that it does not cost the rest of a long run."""
    try:
        for row in COMPARISONS[name].rows(lab, data):
            report.print_cells(*row.cells(data))
    except datasets.MissingDataError as reason:
        report.print_cells(name, data, f"skipped: {reason}")
    except Exception:
        traceback.print_exc()
        report.print_cells(name, data, "**failed**: see stderr")
        return False
    return True


def main() -> int:
    options = parse_options()
    # Unwinding stops the servers and removes the models.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    alsike = Alsike(options.binary or build_release_binary(), options.cores)
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    sources = datasets.Datasets(work / "data", options.scale, options.seed, options.data, options.gowalla)

    with tempfile.TemporaryDirectory(prefix="run-", dir=work) as scratch, pinned_to(allowed_cores()[: options.cores]):
        lab = Lab(alsike, sources, Path(scratch), options.faults, options.baseline_binary)
        report.print_header()
        succeeded = [
            compare(lab, name, data)
            for name in options.comparisons or COMPARISONS
            for data in COMPARISONS[name].data
            if data in options.shapes
        ]
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main())
