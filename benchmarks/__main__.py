"""Print the tables of docs/performance.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks import diffs, health_readers, interfaces, mcp_server, peers, project_tools
from tests.support.databases import ENGINES
from tests.support.postgres import find_binaries, throwaway_server


def diff_table(arguments, server_url):
    programs = {} if arguments.no_peers else peers.install()
    print(diffs.HEADER)
    for engine in arguments.engines:
        sources = [
            source for source in arguments.sources if (engine, source) != ("duckdb", "models")
        ]
        for size in arguments.sizes:
            runs = arguments.runs or (7 if size < 200 else 5 if size < 2000 else 3)
            with tempfile.TemporaryDirectory() as folder:
                parts = (engine, size, arguments.seed, Path(folder), server_url, programs)
                with diffs.Workbench(*parts) as bench:
                    for source in sources:
                        print(
                            diffs.row(engine, source, size, *bench.measure(source, runs)),
                            flush=True,
                        )


TABLES = {
    "diff": diff_table,
    "health": lambda arguments, server_url: health_readers.table(server_url, arguments.engines),
    "project": lambda *_: project_tools.table(),
    "server": lambda *_: mcp_server.table(),
    "interfaces": lambda *_: interfaces.table(),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    diff = parser.add_argument_group("the diff table")
    diff.add_argument("--sources", nargs="+", choices=diffs.SOURCES, default=diffs.SOURCES)
    diff.add_argument("--sizes", nargs="+", type=int, default=(20, 200, 2000))
    diff.add_argument("--seed", type=int, default=1)
    diff.add_argument("--runs", type=int, help="default: 7, 5 or 3, by size")
    diff.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    if not (binaries := find_binaries()):
        parser.error("PostgreSQL's initdb is needed, on PATH or through pg_config")
    with throwaway_server(binaries) as server:
        for name in arguments.tables:
            TABLES[name](arguments, server.url)
            print()


main()
