"""A workload for CPython itself: runs its compiler, JSON, regular expression and zlib code over its own library.

Usage: analyze_library.py MODULE_COUNT. The recursion of the parser and of ast.dump makes for deep native stacks.
"""

import ast
import json
import re
import sys
import zlib
from pathlib import Path

WORD = re.compile(r"\w+")


def analyze(module: Path) -> tuple[int, int]:
    syntax = ast.parse(module.read_bytes())
    compile(syntax, str(module), "exec")
    dump = json.dumps(ast.dump(syntax))
    return len(WORD.findall(dump)), len(zlib.compress(dump.encode()))


modules = sorted(Path(ast.__file__).parent.glob("*.py"))[: int(sys.argv[1])]
words, compressed_bytes = map(sum, zip(*map(analyze, modules)))
print(f"{len(modules)} modules, {words} words, {compressed_bytes} bytes compressed")
