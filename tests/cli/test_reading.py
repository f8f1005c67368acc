import numpy as np
import pandas as pd
import pytest

from exactfit.cli.reading import read_labels, read_table

VALUES = [[1.5, -2], [1234.25, 0.5], [3, 4]]
DEFAULTS = {"encoding": "utf-8-sig", "skip": 0, "delimiter": None, "header": None, "decimal": None}


@pytest.fixture
def read(tmp_path):
    def read(content, columns=None, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **DEFAULTS | options).select(columns, None, None)

    return read


@pytest.mark.parametrize("content", [
    "1.5,-2\n1234.25,0.5\n3,4",
    "x,y\n1.5,-2\n1234.25,0.5\n3,4\n",
    "\ufeff1.5,-2\r\n1234.25,0.5\r\n3,4\r\n",
    "x,y\r1.5,-2\r1234.25,0.5\r3,4\r",
    "x\ty\n1.5\t-2\n1234.25\t.5\n+3\t4e0\n",
    "# x y\n1.5 -2\n1234.25 0.5\n3 4\n",
    "x;y\n1,5;-2\n1.234,25;0,5\n3;4\n",
    "1,5;\u22122\n1 234,25;0,5\n3;4\n",
    'x,y\n"1,5",-2\n"1234,25","0,5"\n3,4\n',
    'x, y\n 1.5 , -2\n"1,234.25", 0.5\n3, 4\n',
    "Survey of 2026\n\nx,y\n1.5,-2\n1234.25,0.5\n3,4\n",
    "Survey, north side\nx,y\n1.5,-2\n1234.25,0.5\n3,4\n",
    "sep=;\nSurvey;\n;\nx;y\n1,5;-2\n1234,25;0,5\n3;4\n",
    "\nx,y\n\n1.5,-2\n,\n  \n1234.25,0.5\n\n3,4\n\n,,,\n",
    "x,y\n1.5,-2,\n1234.25,0.5,\n3,4,\n",
    'name,x,day,y\n"Lee; A, B",1.5,01.02.2026,-2\n"two\nlines",1234.25,02.02.2026,0.5\nC,3,03.02.2026,4\n',
    "a,1.5,-2\nb,1234.25,0.5\nc,3,4\n",
    ",x,y\n0,1.5,-2\n1,1234.25,0.5\n2,3,4\n",
    ",0,1\n0,1.5,-2\n1,1234.25,0.5\n2,3,4\n",
    "größe,y\n1.5,-2\n1234.25,0.5\n3,4\n".encode("cp1252"),
])
def test_files_as_people_save_them(read, content):
    assert read(content).X.tolist() == VALUES


@pytest.mark.parametrize(("content", "message"), [
    ("x,y\n1,2\n\n3,oops\n5,6\n", "line 4, column y: 'oops' is not"),
    ("x,y\n1,2\n3,\n5,6\n", "line 3, column y: the value is missing"),
    ("x,y\nNA,NA\n3,4\n5,6\n", "line 2, column x: the value is missing"),
    ("id,x,y\na,,\nb,3,4\nc,5,6\n", "line 2, column x: the value is missing"),
    ("x,y\n1,2\n3,nan\n", "line 3, column y: the value is missing"),
    ("x,y\n1,2\n3,inf\n", "line 3, column y: the value is infinite"),
    ("x,y\n1,2\n3,4,5\n6,7\n", "line 3: it has 3 fields"),
    ("x,y,z\n1,2\n3,4,5\n6,7,8\n", "line 2: it has 2 fields"),
    ("7,2\n3,4,5\n6,7,8\n", "line 1: it has 2 fields"),
    ("x,y\n1,2\nx,y\n3,4\n", "line 3, column x"),
    ("1.5,oops\n3,4\n5,6\n", "line 1, column 2: .* --header"),
    ("x,y\n1,20%\n3,40%\n", "line 2, column y: '20%'"),
    ("x;y\n1,234;2\n3,456;4\n", "line 2, column x: .* --decimal"),
    ("x;y\n1.234;2\n3.456;4\n", "line 2, column x: .* --decimal"),
    ("x;y\n1,5;2\n3.25;4\n", "line 3, column x"),
    ("height\n1,5\n2,25\n", "line 2: 1,5 could be two numbers or one"),
    ("name,2019,2020\na,1.5,2\nb,3,4\n", "line 1: .* --header or --no-header"),
    ("0,1\n0.5,2.5\n", "line 1: .* --header or --no-header"),
    ("name,x\na,1\nb,2\nTotal,3\n", "line 4, .* totals"),
    ('x,y,note\n1,2,"open\n3,4,b\n5,6,c"\n7,8,d\n', "line 2, column note: a quote is not closed"),
    ("x,y\n", "no rows"),
    ("\n\n", "no rows"),
    ("x,y\n1,2\n".encode("utf-16"), "--encoding utf-16"),
])
def test_doubt_gets_a_message_with_the_line(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_settle_doubts(read):
    assert read("x;y\n1,234;2\n", decimal=",").X.tolist() == [[1.234, 2]]
    assert read("x;y\n1,234;2\n", decimal=".").X.tolist() == [[1234, 2]]
    assert read("height\n1,5\n2,25\n", delimiter=";").X.tolist() == [[1.5], [2.25]]
    assert read("0,1\n0.5,2.5\n", header=False).X.tolist() == [[0, 1], [0.5, 2.5]]
    assert read("9\n2019,2020\n1,2\n", header=True, skip=1).names == ["2019", "2020"]
    assert read("x,y\n1,2\n".encode("utf-16"), encoding="utf-16").X.tolist() == [[1, 2]]


def test_choosing_columns(read):
    content = "Title\nname,X,y,z\na,1,2,\nb,4,5,6\n"
    assert read(content, "y,x").X.tolist() == [[2, 1], [5, 4]]
    chosen = read(content, "2-3")
    assert chosen.names == ["X", "y"]
    assert "Columns not used: name, z." in chosen.notes
    assert "Lines taken as a title: 1." in chosen.notes
    for columns, message in [("w", "no column 'w'"), ("0", "no column '0'"), ("x,2", "twice"), ("name", "line 3")]:
        with pytest.raises(ValueError, match=message):
            read(content, columns)


def test_every_bit_of_a_number_survives(read, rng):
    X = rng.standard_normal((50, 3)) * 10.0 ** rng.integers(-30, 30, (50, 3))
    for options in ({}, {"sep": ";", "decimal": ","}, {"index": False}):
        np.testing.assert_array_equal(read(pd.DataFrame(X).to_csv(**options)).X, X)


def test_parquet_and_npy(tmp_path):
    frame = pd.DataFrame(VALUES, columns=["x", "y"], index=[7, 3, 9]).assign(name=list("abc"))
    frame.to_parquet(tmp_path / "t.PARQUET")
    np.save(tmp_path / "t.npy", VALUES)
    for name in ("t.PARQUET", "t.npy"):
        assert read_table(tmp_path / name).select(None, None, None).X.tolist() == VALUES
    frame.assign(y=[1, None, 2]).to_parquet(tmp_path / "hole.parquet")
    with pytest.raises(ValueError, match="row 2, column y: the value is missing"):
        read_table(tmp_path / "hole.parquet").select(None, None, None)


def test_label_files(tmp_path):
    path = tmp_path / "labels.txt"
    for content, labels in [("label\n0\n1.0\n-1\n", [0, 1, -1]), ("a\nb\n\na\n", ["a", "b", "a"])]:
        path.write_text(content)
        assert read_labels(path, 3, "utf-8").tolist() == labels
    path.write_text("0\n1\n1\n2\n")
    with pytest.raises(ValueError, match="4 labels, but the table has 3 rows"):
        read_labels(path, 3, "utf-8")
