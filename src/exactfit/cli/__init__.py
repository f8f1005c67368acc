"""The `exactfit` command."""

import sys
from collections.abc import Sequence

from .arguments import parser
from .commands import Exit


def main(argv: Sequence[str] | None = None) -> int:
    options = parser().parse_args(argv)
    try:
        return options.run(options)
    except (ValueError, OSError, MemoryError, ModuleNotFoundError) as error:
        print(f"exactfit {options.command}: {str(error) or 'out of memory'}", file=sys.stderr)
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        print(f"exactfit {options.command}: interrupted", file=sys.stderr)
        return Exit.INTERRUPTED
