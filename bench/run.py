#!/usr/bin/python3
"""Runs Tidemark and its peers in turn, and prints how they compare as Markdown.

A figure is the median over the rounds, with the lowest and highest in brackets. Ratios are taken
within each round. The exit status is 1 if a run failed or an output differed; a missed target is
only reported.
"""

import argparse
import sys
from pathlib import Path

from runner import machine, preloads
from runner.report import Report, write_json
from runner.settings import Settings
from runner.suites import SUITES

PEERS = [*preloads.ALLOCATOR_PEERS, "boehm", *preloads.PROFILER_PEERS]


def comma_list(text: str) -> frozenset[str]:
    return frozenset(text.split(","))


def make_parser() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name} ({suite.rounds}): {', '.join(suite.workloads)}"
                        for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="./dev bench", description=__doc__,
        epilog=f"suites, with their default rounds and their workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: all")
    parser.add_argument("--rounds", type=int, metavar="N", help="runs of each contender")
    parser.add_argument("--only", type=comma_list, default=frozenset(), metavar="WORKLOAD,...",
                        help="default: all")
    parser.add_argument("--peers", type=comma_list, default=frozenset(PEERS), metavar="PEER,...",
                        help=f"from {', '.join(PEERS)}, or none; glibc and Tidemark always run")
    parser.add_argument("--bin-dir", type=Path, default=Path("bazel-bin"), metavar="DIR",
                        help="holds libtidemark.so and bench/ (default: bazel-bin)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every sample and target")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="write SVG charts")
    parser.add_argument("--quick", action="store_true",
                        help="tiny sizes and one round: a smoke test that judges no target")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = make_parser()
    arguments = parser.parse_intermixed_args()

    def refuse_unknown(kind: str, given: frozenset[str], valid: list[str]) -> None:
        if unknown := given.difference(valid):
            parser.error(f"unknown {kind} '{min(unknown)}'; choose from {', '.join(valid)}")

    arguments.suites = arguments.suites or list(SUITES)
    refuse_unknown("suite", frozenset(arguments.suites), list(SUITES))
    refuse_unknown("peer", arguments.peers, [*PEERS, "glibc", "none"])
    workloads = [workload for name in arguments.suites for workload in SUITES[name].workloads]
    refuse_unknown("workload", arguments.only, list(dict.fromkeys(workloads)))
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not (arguments.bin_dir / "libtidemark.so").exists():
        parser.error(f"no libtidemark.so in {arguments.bin_dir}; ./dev bench builds it")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"no folder {arguments.json.parent} for --json")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    print(machine.describe())
    reports = []
    for name in arguments.suites:
        suite = SUITES[name]
        settings = Settings(
            bin_dir=arguments.bin_dir.absolute(),
            rounds=arguments.rounds or (1 if arguments.quick else suite.rounds),
            only=arguments.only, peers=arguments.peers, quick=arguments.quick)
        if any(map(settings.wants, suite.workloads)):
            reports.append(Report(name, settings))
            suite.run(settings, reports[-1])
            print(reports[-1].markdown(), flush=True)
    if arguments.json:
        write_json(arguments.json, machine.describe(), reports)
    if arguments.plots:
        from runner import plots  # Importing matplotlib takes a second.
        plots.write(arguments.plots, [chart for report in reports for chart in report.charts])
    return 1 if any(report.failures for report in reports) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
