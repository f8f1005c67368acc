"""The compiled loops count their arithmetic; this turns the count into the nominal seconds that effort is given in."""

SECONDS_PER_WORK = 3e-10
