"""A workload for CPython itself: runs its compiler, JSON, regular expression and zlib code over its own library.

Usage: analyze_library.py MODULE_COUNT. The recursion of the parser and of ast.dump makes for deep native stacks.
After the top-level modules come those of the packages, and then the first again.
"""

import ast
import itertools
import json
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

WORD = re.compile(r"\w+")


def library_modules() -> Iterator[Path]:
    library = Path(ast.__file__).parent
    yield from sorted(library.glob("*.py"))
    yield from sorted(library.glob("*/*.py"))


def analyze(module: Path) -> tuple[int, int]:
    syntax = ast.parse(module.read_bytes())
    compile(syntax, str(module), "exec")
    dump = json.dumps(ast.dump(syntax))
    return len(WORD.findall(dump)), len(zlib.compress(dump.encode()))


modules = list(itertools.islice(itertools.cycle(library_modules()), int(sys.argv[1])))
words, compressed_bytes = map(sum, zip(*map(analyze, modules)))
print(f"{len(modules)} modules, {words} words, {compressed_bytes} bytes compressed")
