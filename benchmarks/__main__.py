"""Print the tables of docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import diffs, peers
from tests.support.databases import ENGINES
from tests.support.postgres import find_binaries, throwaway_server


def diff_table(arguments, server_url):
    programs = {} if arguments.no_peers else peers.install()
    print(diffs.HEADER)
    for engine in arguments.engines:
        for size in arguments.sizes:
            runs = arguments.runs or (7 if size < 200 else 5 if size < 2000 else 3)
            with (
                tempfile.TemporaryDirectory() as folder,
                diffs.Workbench(
                    engine, size, arguments.seed, Path(folder), server_url, programs
                ) as bench,
            ):
                for source in arguments.sources:
                    if (engine, source) != ("duckdb", "models"):
                        print(
                            diffs.row(engine, source, size, *bench.measure(source, runs)),
                            flush=True,
                        )


TABLES = {"diff": diff_table}


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--sources", nargs="+", choices=diffs.SOURCES, default=diffs.SOURCES)
    parser.add_argument("--sizes", nargs="+", type=int, default=(20, 200, 2000))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, help="default: 7, 5 or 3, by size")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    if not (binaries := find_binaries()):
        parser.error("PostgreSQL's initdb is needed, on PATH or through pg_config")
    with throwaway_server(binaries) as server:
        for name in arguments.tables:
            TABLES[name](arguments, server.url)
            print()


main()
