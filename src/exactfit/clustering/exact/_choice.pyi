from enum import IntEnum

MAX_ROWS: int

class Engine(IntEnum):
    AUTO = 0
    SEARCH = 1
    TABLE = 2
    SPLIT = 3
    LINE = 4
    FRONTIER = 5
    TIGHT = 6
