from ._grouping import Grouping

def count_subtree(
    strict: Grouping, lenient: Grouping, depth: int, high: int, quota: int
) -> tuple[int, int, int, list[tuple[int, int]]]: ...
