# SPDX-License-Identifier: MIT
"""The work of tests/packaging/layers, given a build folder. Run it at the top of the source tree."""
import collections
import graphlib
import json
import pathlib
import re
import subprocess
import sys

# A public header belongs to the layer of its name, and these to other layers too.
SHARED_HEADERS = {"sleep": {"sleep", "tracer"}, "stack": {"process", "unwind", "symbol", "stack"}}
INCLUDE = re.compile(r'^#\s*include\s+(?:"(\w+/[^"]+)"|<(perfring/[^>]+)>)', re.MULTILINE)
ROW = re.compile(r"^\| *`(\w+)/?` *\|[^|]*\|([^|]*)\| *$", re.MULTILINE)

# One file's use of another, by an include or by a symbol.
Use = collections.namedtuple("Use", "user used what")


def layers_of(path):
    if path.parts[0] == "lib":
        return {path.parts[1]}
    return SHARED_HEADERS.get(path.stem, {path.stem})


def read_table():
    """Maps each layer to the others that it may use."""
    text = pathlib.Path("docs/architecture.md").read_text(encoding="utf-8")
    section = re.search(r"^## Layers\n(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)[1]
    return {
        layer: ({"base"} | set(re.findall(r"`(\w+)/?`", uses))) - {layer}
        for layer, uses in ROW.findall(section)
    }


def find_includes():
    for path in [*pathlib.Path("lib").rglob("*.[ch]"), *pathlib.Path("include").rglob("*.h")]:
        if path.name == "perfring.h":
            continue
        for private, public in INCLUDE.findall(path.read_text(encoding="utf-8")):
            used = pathlib.Path("lib", private) if private else pathlib.Path("include", public)
            yield Use(path, used, private or public)


def find_objects(build):
    """Maps the path of each of the library's objects to its source."""
    objects = {}
    for command in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        source = (build / command["file"]).resolve()
        # A generated source lies in the build folder, and is in no layer.
        if command["output"].startswith("lib/") and source.is_relative_to(pathlib.Path.cwd() / "lib"):
            objects[str(build / command["output"])] = source.relative_to(pathlib.Path.cwd())
    return objects


def find_calls(build):
    """Taking a function's address, or using a variable, counts as a call."""
    objects = find_objects(build)
    listing = subprocess.run(["nm", "-APg", *objects], capture_output=True, text=True, check=True)
    defined, wanted = {}, []
    for line in listing.stdout.splitlines():
        name, rest = line.rsplit(": ", 1)
        symbol, kind = rest.split()[:2]
        if kind == "U":
            wanted.append((objects[name], symbol))
        else:
            defined[symbol] = objects[name]
    return [Use(user, defined[symbol], symbol) for user, symbol in wanted if symbol in defined]


def is_allowed(use, table):
    return any(
        used == user or used in table.get(user, ())
        for user in layers_of(use.user)
        for used in layers_of(use.used)
    )


def find_circles(graph):
    """Yields circles, as lists of (user, used), until `graph` has none left."""
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            nodes = error.args[1][::-1]
        steps = list(zip(nodes, nodes[1:]))
        yield steps
        user, used = steps[-1]
        graph = {**graph, user: set(graph[user]) - {used}}


def find_faults(table, includes, calls):
    for layer in sorted({path.parts[1] for path in pathlib.Path("lib").glob("*/**/*.c")}):
        if layer not in table:
            yield f"docs/architecture.md has no row for {layer}"
    for steps in find_circles(table):
        yield "the table has a circle: " + ", ".join(f"{user} uses {used}" for user, used in steps)
    for use in includes + calls:
        if not is_allowed(use, table):
            yield f"{use.user} may not use {' or '.join(sorted(layers_of(use.used)))}: {use.what}"

    symbols = collections.defaultdict(lambda: collections.defaultdict(list))
    for call in calls:
        symbols[call.user][call.used].append(call.what)
    for steps in find_circles(symbols):
        yield "files call each other in a circle:" + "".join(
            f"\n    {user} calls {used}: {', '.join(symbols[user][used])}" for user, used in steps
        )


def print_edges(uses):
    edges = collections.defaultdict(set)
    # The uses whose two layers are certain come first, and the others add only what is missing.
    for use in sorted(uses, key=lambda use: len(layers_of(use.user)) + len(layers_of(use.used))):
        if not is_allowed(use, edges):
            users, useds = layers_of(use.user), layers_of(use.used)
            edges[use.user.stem if len(users) > 1 else min(users)].add(
                use.used.stem if len(useds) > 1 else min(useds)
            )
    for layer, used in sorted(edges.items()):
        print(f"{layer}:", ", ".join(f"`{name}`" for name in sorted(used - {"base"})))


def main():
    includes, calls = list(find_includes()), find_calls(pathlib.Path(sys.argv[1]))
    if sys.argv[2:] == ["--edges"]:
        print_edges(includes + calls)
        return 0
    faults = list(find_faults(read_table(), includes, calls))
    print(*faults, f"{len(includes)} includes and {len(calls)} calls checked", sep="\n")
    return 1 if faults or not includes or not calls else 0


sys.exit(main())
