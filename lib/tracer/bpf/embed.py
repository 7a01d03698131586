#!/usr/bin/env python3
"""usage: embed.py OBJECT OUTPUT: writes the C file that holds OBJECT, as object.h declares it."""
import sys
from pathlib import Path

data = Path(sys.argv[1]).read_bytes()
rows = (", ".join(map(str, data[at : at + 24])) for at in range(0, len(data), 24))
Path(sys.argv[2]).write_text(
    '#include "tracer/bpf/object.h"\n\n'
    "_Alignas(8) const unsigned char pfr_bpf_object[] = {\n" + ",\n".join(rows) + "\n};\n"
    "const size_t pfr_bpf_object_size = sizeof(pfr_bpf_object);\n"
)
