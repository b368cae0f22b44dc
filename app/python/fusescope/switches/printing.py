"""The code that does what a switch does, without fusescope."""

import ast
import importlib
import inspect
import types


def source_of(module: types.ModuleType) -> str:
    """With the guards that it imports. Two empty lines part its pieces, by which the core drops
    repeated ones.
    """
    text = inspect.getsource(module)
    lines: list[str | None] = [*text.splitlines()]
    docstring, *statements = ast.parse(text).body
    ours = [
        own
        for own in statements
        if isinstance(own, ast.ImportFrom) and str(own.module).startswith("fusescope")
    ]
    for statement in (docstring, *ours):
        for number in range(statement.lineno - 1, statement.end_lineno or 0):
            lines[number] = None
    own_text = "\n".join(line for line in lines if line is not None)
    texts = [*(source_of(importlib.import_module(str(own.module))) for own in ours), own_text]
    return "\n\n\n".join(
        dict.fromkeys(filter(None, (piece.strip() for own in texts for piece in own.split("\n\n\n"))))
    )
