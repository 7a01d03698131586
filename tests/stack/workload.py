# SPDX-License-Identifier: MIT
"""Keeps the interpreter and several of its C libraries busy until it is killed."""
import ast
import decimal
import hashlib
import inspect
import json
import pickle
import re
import time
import zlib

source = inspect.getsource(inspect)
while True:
    tree = ast.parse(source)
    words = sorted(re.findall(r"\w+", ast.unparse(tree)), key=str.lower)
    text = json.dumps({word: [len(word), time.monotonic()] for word in words})
    packed = zlib.compress(pickle.dumps(json.loads(text)))
    hashlib.sha256(packed * 20).digest()
    sum(decimal.Decimal(n).sqrt() for n in range(1000))
    compile(tree, "inspect", "exec")
