#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Makes man pages from text that is kept elsewhere, by way of Markdown and lowdown.

usage: generate.py LOWDOWN VERSION api FOLDER HEADER...
       generate.py LOWDOWN VERSION tool PAGE MARKDOWN SUMMARY
"""
import pathlib
import re
import shutil
import subprocess
import sys
import textwrap

# A comment with the declaration after it, which ends at a blank line that no indented line follows.
DOCUMENTED = re.compile(r"^/\*\*(.*?)\*/\n(.*?)\n(?=\n\S|/\*\*)", re.S | re.M)
CONSTANTS = re.compile(r"(?<=\n\n)(?:#define PERFRING_(?!API)\w+ .*\n)+")
# In order: a function or a callback, a type with a body, a macro, anything else.
NAMES = (r"(\w+)\)?\(", r"^(\w+ \w+) \{", r"^#define (\w+)", r"(\w+)[^\w;]*;")
WIDTH = 71
LINK = "Link with `pkg-config --cflags --libs perfring`."


def write_page(path, markdown):
    metadata = {"title": path.stem.upper(), "section": path.suffix[1:], "date": version,
                "source": "libperfring"}
    with open(path, "wb") as page:
        subprocess.run(
            [lowdown, "-stman", "--parse-no-metadata", "--parse-no-intraemph", "--parse-no-super",
             "--out-no-smarty", "--nroff-nolinks"]
            + [f"-M{key}={value}" for key, value in metadata.items()],
            input=markdown.encode(), stdout=page, check=True)


def prose(comment):
    return re.sub(r"^ \*( |$)", "", comment, flags=re.M).strip()


def narrow(line):
    """A line of code, folded to fit a terminal. A trailing comment moves above it."""
    statement, opener, comment = line.partition("/*")
    indent = line[: len(line) - len(line.lstrip())]
    if len(line) <= WIDTH:
        return [line]
    return [folded for part in (opener + comment, statement) for folded in textwrap.wrap(
        part.strip(), WIDTH, initial_indent=indent, subsequent_indent=indent + "   ")]


def code(text):
    lines = (re.sub(r"(?<=\S)\s+/\*", " /*", line).expandtabs(4) for line in text.splitlines())
    return "\n".join("    " + folded for line in lines for folded in narrow(line))


def prototype(declaration):
    """A function's head, with as many parameters to a line as fit a terminal."""
    head = " ".join(re.split(r"[;{]", declaration)[0].split()[1:])
    pieces = head.replace(" ", "\0").replace(",\0", ", ").replace("(", "( ", 1)
    lines = textwrap.fill(pieces + ";", WIDTH, subsequent_indent="    ", break_long_words=False)
    return lines.replace("( ", "(").replace("\0", " ")


def declarations(text):
    """Yields the name, code and description of each, and whether it is a function."""
    for comment, declaration in DOCUMENTED.findall(text):
        is_function = declaration.startswith(("PERFRING_API", "PERFRING_INLINE"))
        if is_function:
            declaration = prototype(declaration)
        found = (re.search(pattern, declaration.split("\n")[0]) for pattern in NAMES)
        yield next(filter(None, found))[1], declaration, prose(comment), is_function


def write_header_page(folder, header):
    """Writes the page and a link for each function, and returns the header's summary."""
    page = f"perfring-{header.stem}"
    top, text = header.read_text(encoding="utf-8").split("/**\n", 1)[1].split("*/\n", 1)
    title, _, description = prose(top).partition("\n\n")
    summary = " ".join(title.split()).partition(" - ")[2]
    entries = list(declarations(text))
    parts = ["# NAME", f"{page} - {summary}",
             "# SYNOPSIS", code(f"#include <perfring/{header.name}>"), LINK]
    if description:
        parts += ["# DESCRIPTION", description]
    if CONSTANTS.search(text):
        parts += ["# CONSTANTS", code("".join(CONSTANTS.findall(text)))]
    parts.append("# DECLARATIONS")
    for name, declaration, comment, is_function in entries:
        parts += [f"## {name}", code(declaration), comment]
        if is_function:
            (folder / f"{name}.3").write_text(f".so man3/{page}.3\n")
    write_page(folder / f"{page}.3", "\n\n".join(parts + ["# SEE ALSO", "**perfring**(3)"]))
    return summary


def write_api(folder, *headers):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    parts = ["# NAME", "perfring - Linux perf events: attrs, rings, records, recordings and stacks",
             "# SYNOPSIS", code("#include <perfring/perfring.h>"), LINK, "# DESCRIPTION",
             "Each header stands alone and has a page, which each of its functions' names leads to."]
    for header in map(pathlib.Path, headers):
        parts.append(f"**perfring-{header.stem}**(3)\n: {write_header_page(folder, header)}")
    parts += ["# SEE ALSO", "**perf_event_open**(2), **sleeptrace**(1), **perfring-dump**(1)"]
    write_page(folder / "perfring.3", "\n\n".join(parts))


def definitions(table):
    """A table as a list with its first column for terms, which reads better in a terminal."""
    heads, _, *rows = ([cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]
                       for row in table[0].splitlines())
    items = []
    for term, *cells in rows:
        if len(cells) > 1:
            cells = [f"{head}: {cell}" for head, cell in zip(heads[1:], cells) if cell]
        items.append(f"{term}\n: {'; '.join(cells)}\n")
    return "\n".join(items)


def write_tool(page, source, summary):
    """The document's title gives way to NAME, and its headings move up a level."""
    body = pathlib.Path(source).read_text(encoding="utf-8").partition("\n")[2]
    body = re.sub(r"!\[.*?\]\(.*?\)", "", body)
    body = re.sub(r"\[([^]]*)\]\(([\w-]+\.md)[^)]*\)", r"\1: docs/\2", body)
    body = re.sub(r"(^\|.*\n)+", definitions, body, flags=re.M)
    sections = [re.sub(r"^###", "##", section, flags=re.M).partition("\n")
                for section in re.split(r"^## ", "Description\n" + body, flags=re.M)]
    sections.sort(key=lambda section: section[0] != "Synopsis")
    body = "".join(f"# {title.upper()}\n{text}\n" for title, _, text in sections
                   if text.strip() and title != "Name")
    write_page(page, f"# NAME\n\n{page.stem} - {summary}\n\n{body}"
               "# SEE ALSO\n\n**perfring**(3), **perf**(1)\n")


lowdown, version, kind, output, *inputs = sys.argv[1:]
{"api": write_api, "tool": write_tool}[kind](pathlib.Path(output), *inputs)
