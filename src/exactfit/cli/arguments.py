"""The command line's grammar."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import __version__
from . import commands

_EXIT_CODES = """exit codes:
    0  done, even if a limit ended the search; for test, the verdict is near
    2  bad arguments or input, or a file that could not be written
    3  the answer is no: far; under --require-proof, a better clustering exists;
       for verify, the proof was written for other data
    4  undecided, or under --require-proof or verify the gap is still above --tol
  130  interrupted, after printing the best result so far"""


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="exactfit",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawTextHelpFormatter,
        description="Fit k points, a curve, a tree or a manifold to a table, with a proof.",
    )
    top.add_argument("--version", action="version", version=f"exactfit {__version__}")
    subparsers = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        sub = subparsers.add_parser(
            run.__name__,
            help=run.__doc__,
            description=run.__doc__,
            epilog=_EXIT_CODES,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        sub.set_defaults(run=run)
        sub.add_argument("--json", action="store_true", help="print one JSON object")
        return sub

    kmeans = command(commands.kmeans)
    kmeans.add_argument("-k", "--k", type=int, required=True, help="the number of clusters")
    _add_sizes(kmeans)
    _add_fit(kmeans, "each row's cluster", makes_model=True)
    _add_proof(kmeans)

    path = command(commands.path)
    path.add_argument(
        "-k", "--k", type=ranges, required=True, metavar="LIST", help="the numbers of clusters, as in 2-10 or 2,4,8"
    )
    _add_sizes(path)
    _add_search(path)
    _add_weighting(path)
    _add_tolerance(path, optional=True)

    breaks = command(commands.breaks)
    breaks.add_argument("-k", "--k", type=int, required=True, help="the number of classes")
    _add_columns(breaks)
    _add_weights(breaks)
    _add_output(breaks, "each row's class")

    certify = command(commands.certify)
    certify.add_argument("--labels", required=True, help="a column of FILE, or a file with one label a row")
    certify.add_argument("--label-column", metavar="COLUMN", help="where a file of labels has several columns")
    certify.add_argument("-k", "--k", type=int, help="compare with this many clusters (default: as in the labels)")
    certify.add_argument("--delta", type=float, help="allow a bound that is wrong with this probability")
    _add_sizes(certify)
    _add_fit(certify, "the best clustering met", makes_model=False)
    _add_proof(certify)

    verify = command(commands.verify)
    _add_columns(verify)
    verify.add_argument("proof_file", type=Path, metavar="PROOF", help="a file that --proof wrote")
    _add_weighting(verify)
    verify.add_argument("--tol", type=float, help="exit with 0 only if the checked gap is within this")
    verify.add_argument(
        "--save-data", type=Path, metavar="FILE", help="write the rows and weights as an .npz file, for checker.py"
    )

    curve = command(commands.curve)
    curve.add_argument("-L", "--length", type=float, help="the greatest length (default: chosen from the data)")
    curve.add_argument("--closed", action="store_true", help="fit a loop")
    for pin in ("start", "end"):
        curve.add_argument(f"--{pin}", type=point, metavar="X,Y,...", help=f"pin the {pin}, as in --{pin}=-1,2.5")
    _add_fit(curve, "each row's position along the curve", makes_model=True)

    tree = command(commands.tree)
    tree.add_argument("-L", "--length", type=float, help="the greatest total length (default: chosen from the data)")
    tree.add_argument("--leaves", type=int, help="the most ends, with the root (default: chosen from the data)")
    root = tree.add_mutually_exclusive_group()
    root.add_argument("--root", type=point, metavar="X,Y,...", help="measure from here, as in --root=-1,2.5")
    root.add_argument("--root-row", type=int, metavar="N", help="or from this row of data, counted from 1")
    _add_fit(tree, "each row's distance from the root, and its branch,", makes_model=True)

    manifold = command(commands.manifold)
    manifold.add_argument("-d", "--dim", type=int, required=True, help="the manifold's dimension")
    manifold.add_argument(
        "--topology",
        type=str.lower,
        help="sheet, circle, cylinder, mobius, sphere, torus, klein or free (default: found from the data)",
    )
    manifold.add_argument("--reach", type=float, help="the least reach, which also gives a lower bound on the loss")
    manifold.add_argument("--volume", type=float, help="the greatest length, area or volume")
    _add_project(manifold)
    _add_fit(manifold, "each row's coordinates", makes_model=True)

    apply = command(commands.apply)
    apply.add_argument("model", type=Path, metavar="MODEL", help="a file that --save-model wrote")
    _add_table(apply, "the columns that stand for the model's, in its order (default: matched by name)")
    _add_output(apply, "each row's cluster, position and branch, or coordinates")
    _add_project(apply)
    _add_threads(apply)

    dimension = command(commands.dimension)
    dimension.add_argument("--reach", type=float, help="the scale (default: chosen from the data)")
    dimension.add_argument(
        "--max-loss",
        type=float,
        help="the capped loss that counts as near (default: chosen from the data, or with --reach, reach^2 / 100)",
    )
    dimension.add_argument(
        "--estimate-only", action="store_true", help="estimate from all the rows, and skip the proven interval"
    )
    _add_output(dimension, "each row's own estimate, under --estimate-only,")
    _add_delta(dimension)
    _add_groups(dimension)
    _add_search(dimension)

    test = command(commands.test)
    _add_family(test, "the radius of a ball that holds the population (default: drawn around some of the rows)")
    test.add_argument("--max-loss", type=float, required=True, help="the mean squared distance that counts as near")
    test.add_argument("--center", type=point, metavar="X,Y,...", help="the ball's centre (default: the origin)")
    _add_groups(test)
    _add_search(test)

    bounds = command(commands.bounds)
    _add_family(bounds, "the radius of a ball that holds the population (default: 1)")
    question = bounds.add_mutually_exclusive_group(required=True)
    question.add_argument("--eps", type=float, help="find the rows that guarantee this excess over the best loss")
    question.add_argument("-n", "--n-samples", type=int, help="find the excess that this many rows guarantee")

    demo = command(commands.demo)
    demo.add_argument("--samples", type=int, default=10_000, help="how many to solve of each data set")
    _add_threads(demo)
    return top


def point(text: str) -> list[float]:
    return [float(value) for value in text.split(",")]


def separator(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or not character.isascii():
        raise ValueError(text)
    return character


def ranges(text: str) -> list[range]:
    ends = [[int(end) for end in item.split("-", 1)] for item in text.split(",")]
    if not all(1 <= pair[0] <= pair[-1] for pair in ends):
        raise ValueError(text)
    return [range(pair[0], pair[-1] + 1) for pair in ends]


def _add_family(sub: argparse.ArgumentParser, radius_help: str) -> None:
    family = sub.add_mutually_exclusive_group(required=True)
    family.add_argument("-k", "--points", type=int, metavar="K", help="the family of K points")
    family.add_argument("-L", "--length", type=float, help="the family of curves of at most this length")
    family.add_argument(
        "--manifolds",
        type=float,
        nargs=3,
        metavar=("DIM", "VOLUME", "REACH"),
        help="the family of manifolds; a VOLUME of inf allows any size, and a boundary",
    )
    family.add_argument("--intrinsic", type=float, nargs=4, metavar=("DIM", "VOLUME", "CURVATURE", "INJECTIVITY"))
    sub.add_argument("--leaves", type=int, help="with --length, the family of trees with at most so many ends")
    _add_delta(sub)
    sub.add_argument("--radius", type=float, help=radius_help)


def _add_sizes(sub: argparse.ArgumentParser) -> None:
    for name, bound in ("min", "least"), ("max", "most"):
        sub.add_argument(
            f"--{name}-size", type=float, metavar="SIZE", help=f"the {bound} rows, or weight, that a cluster may have"
        )


def _add_delta(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--delta", type=float, default=0.05, help="the chance of a wrong answer (default: 0.05)")


def _add_groups(sub: argparse.ArgumentParser) -> None:
    draws = sub.add_mutually_exclusive_group()
    draws.add_argument(
        "--groups", metavar="COLUMN", help="a column that says which rows depend on each other, such as a subject's"
    )
    draws.add_argument(
        "--independent", action="store_true", help="take the rows as independent, even if they look like a time series"
    )


def _add_threads(group: Any) -> None:
    group.add_argument("-j", "--jobs", type=int, metavar="N", help="threads (default: every core)")


def _add_project(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--project", action="store_true", help="make --output hold each row's nearest point")


def _add_output(sub: argparse.ArgumentParser, written: str) -> None:
    sub.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=f"write {written} to a text or .npy file, or to - for standard output",
    )


def _add_table(sub: argparse.ArgumentParser, columns_help: str) -> Any:
    sub.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="one point a row: text, which may be compressed, a .npy "
        "file, a Parquet file or folder, or - for text on standard input",
    )
    table = sub.add_argument_group("reading FILE")
    table.add_argument("-c", "--columns", metavar="LIST", help=columns_help)
    table.add_argument("--skip-incomplete", action="store_true", help="leave out rows with a missing value")
    table.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    table.add_argument("--skip", type=int, default=0, metavar="N", help="pass over the first N lines")
    table.add_argument(
        "--ignore-lines", type=ranges, action="extend", metavar="LIST", help="pass over these lines, as in 2,40-42"
    )
    table.add_argument("--keep-totals", action="store_true", help="take rows that look like totals as data")
    table.add_argument("--delimiter", type=separator, help="one character, tab or space")
    table.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    table.add_argument("--encoding", default="utf-8-sig", help="the text's encoding (default: UTF-8)")
    return table


def _add_proof(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("--proof", type=Path, metavar="FILE", help="write an .npz file that exactfit verify can check")


def _add_columns(sub: argparse.ArgumentParser) -> None:
    table = _add_table(sub, "names, or numbers from 1, or ranges, as in x,y or 2-5 (default: the numeric columns)")
    table.add_argument("-x", "--exclude", action="append", metavar="LIST", help="columns to leave out")


def _add_search(sub: argparse.ArgumentParser) -> None:
    _add_columns(sub)
    sub.add_argument("--plot", type=Path, metavar="FILE", help="draw the result into a .png, .svg or .pdf file")
    search = sub.add_argument_group("the search")
    search.add_argument(
        "-t",
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="for the whole search (default: a fixed amount of work)",
    )
    search.add_argument(
        "--work-limit", type=float, metavar="SECONDS", help="that amount, in nominal seconds, so that results repeat"
    )
    search.add_argument("--seed", type=int, default=0)
    search.add_argument("--progress", action=argparse.BooleanOptionalAction, help="default: on a terminal")
    _add_threads(search)


def _add_weights(sub: argparse.ArgumentParser) -> None:
    sub.add_argument("-w", "--weights", metavar="COLUMN", help="a column of weights")


def _add_weighting(sub: argparse.ArgumentParser) -> None:
    _add_weights(sub)
    sub.add_argument(
        "--standardize",
        "--standardise",
        action="store_true",
        help="give each column a mean of 0 and a variance of 1 first",
    )


def _add_fit(sub: argparse.ArgumentParser, written: str, *, makes_model: bool) -> None:
    _add_search(sub)
    _add_output(sub, written)
    _add_weighting(sub)
    _add_tolerance(sub, optional=makes_model)
    if makes_model:
        sub.add_argument("--save-model", type=Path, metavar="FILE", help="save the fit, for exactfit apply")


def _add_tolerance(sub: argparse.ArgumentParser, *, optional: bool) -> None:
    sub.add_argument("--tol", type=float, default=1e-6, help="stop at this relative gap (default: 1e-6)")
    proof = sub.add_mutually_exclusive_group()
    proof.add_argument("--require-proof", action="store_true", help="exit with 0 only if the gap is within --tol")
    if optional:
        proof.add_argument("--no-prove", dest="prove", action="store_false", help="skip the lower bound")
