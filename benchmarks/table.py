"""Time every public function, estimator and command on tiny, typical and large input, and print a Markdown table.

    python benchmarks/table.py [--cpu] [PATTERN]

PATTERN is a regular expression that picks rows by their call or input. Each row runs in a forked process (Linux only).
Times are on one thread, the best of interleaved rounds. Memory is the peak beyond the input, outputs included. On a
busy machine, --cpu counts the processor's time in place of the clock's, and leaves out the run on two threads.
"""

import argparse
import ctypes
import multiprocessing
import re
import resource
import time
from pathlib import Path

import numpy as np
from table_cases import cases
from threadpoolctl import threadpool_limits

SECONDS = 0.6  # rounds stop once a row has taken this long


def cpu_seconds():
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + commands.ru_utime + commands.ru_stime


def seconds_of(call, clock):
    start = clock()
    result = call()
    return result, clock() - start


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def readable(seconds):
    return next(
        f"{seconds / unit:.3g} {name}"
        for unit, name in [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
        if seconds >= unit
    )


def measure(name, label, build, cpu):
    case, clock = build(), cpu_seconds if cpu else time.perf_counter
    calls = {"one": lambda: case.call(1), **({} if cpu else {"two": lambda: case.call(2)}), **case.peers}
    best, results = dict.fromkeys(calls, np.inf), {}
    with threadpool_limits(1):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS")
        start = time.perf_counter()
        results["one"], best["one"] = seconds_of(calls["one"], clock)
        peak = megabytes("VmHWM") - before
        for done in range(300):
            for caller, call in calls.items():
                if done or caller != "one" or best["one"] < SECONDS:
                    results[caller], took = seconds_of(call, clock)
                    best[caller] = min(best[caller], took)
            if time.perf_counter() - start > SECONDS:
                break
    peer = min(case.peers, key=best.get, default=None)
    versus = f"{best[peer] / best['one']:,.1f}x {peer}" if peer else ""
    threads = "" if cpu else f"{best['one'] / best['two']:.1f}x"
    print(
        f"| `{name}` | {label} | {readable(best['one'])} | {versus} | {threads} | "
        f"{peak:,.0f} | {case.outcome(results['one'], results.get(peer), best['one'])} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    print("| call | input | time | speed-up | 2 threads | MB | outcome |\n|---|---|---|---|---|---|---|", flush=True)
    for row in cases():
        if re.search(options.pattern, row[0]) or re.search(options.pattern, row[1]):
            child = multiprocessing.get_context("fork").Process(target=measure, args=(*row, options.cpu))
            child.start()
            child.join()


if __name__ == "__main__":
    main()
