import bz2
import gzip
import lzma
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from exactfit.cli.labels import read_labels
from exactfit.cli.reading import read_table
from exactfit.cli.selection import select

VALUES = [[1.5, -2], [1234.25, 0.5], [3, 4]]
ROWS = ["1.1,12.1", "1.2,12.3", "0.9,11.8", "8.1,29.2", "8.3,29.1", "7.9,28.8"]


def lines(row):
    return "".join(row.format(xy=xy, i=i + 1, key=[7, 31, 2, 19, 5, 11][i]) + "\n" for i, xy in enumerate(ROWS))


@pytest.fixture
def read(tmp_path):
    def read(content, columns=None, exclude=None, keep_totals=False, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(path, **options)
        return select(table, columns and table.parse(columns), exclude=exclude, keep_totals=keep_totals)

    return read


@pytest.mark.parametrize(
    "content",
    [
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
        "Survey, north side, May\nx,y\n1.5,-2\n1234.25,0.5\n3,4\n",
        "Survey,2026,\n\nname,x,y\na,1.5,-2\nb,1234.25,0.5\nc,3,4\n",
        "# made on Monday, by Lee\nx,y\n1.5,-2\n1234.25,0.5\n3,4\n",
        "Report,\nDraft,\n,\n1.5,-2\n1234.25,0.5\n3,4\n",
        "sep=,\n1.5,-2\n1234.25,0.5\n3,4\n",
        "# run 7 of 9\n# x y\n1.5 -2\n1234.25 0.5\n3 4\n",
        '"x" "y"\n"4" 1.5 -2\n"17" 1234.25 0.5\n"9" 3 4\n',
        '"x" "y"\n"Fiat 128" 1,5 -2\n"b" 1234,25 0,5\n"c" 3 4\n',
        "x\ty\n1\t1.5\t-2\n2\t1234.25\t0.5\n3\t3\t4\n",
        "    1.50  -2.0\n 1234.25   0.5  \n    3.00   4.0\n",
        "         x    y\n0     1.50 -2.0\n1  1234.25  0.5\n2     3.00  4.0\n",
        "x,y,tags\n1.5,-2,a|1000001\n1234.25,0.5,b|1000002\n3,4,c|1000003\n",
        "x,y,room no\n1.5,-2,Hall 1001\n1234.25,0.5,Hall 2002\n3,4,Hall 3003\n",
        "when,x,y\n2026-01-02 10:00:01,1.5,-2\n2026-01-02 10:00:02,1234.25,0.5\n1/3/2026 9:30,3,4\n",
        "sep=;\nSurvey;\n;\nx;y\n1,5;-2\n1234,25;0,5\n3;4\n",
        "\nx,y\n\n1.5,-2\n,\n  \n1234.25,0.5\n\n3,4\n\n,,,\n",
        "x,y\n1.5,-2,\n1234.25,0.5,\n3,4,\n",
        'name,x,day,y\n"Lee; A, B",1.5,01.02.2026,-2\n"two\nlines",1234.25,02.02.2026,0.5\nC,3,03.02.2026,4\n',
        "a,1.5,-2\nb,1234.25,0.5\nc,3,4\n",
        ",x,y\n0,1.5,-2\n1,1234.25,0.5\n2,3,4\n",
        "rownames,x,y\n1,1.5,-2\n2,1234.25,0.5\n3,3,4\n",
        "Unnamed: 0.1,Unnamed: 0,x,y\n0,4,1.5,-2\n1,9,1234.25,0.5\n2,7,3,4\n",
        "x,y,__index_level_0__\n1.5,-2,40\n1234.25,0.5,9\n3,4,7\n",
        ",0,1\n0,1.5,-2\n1,1234.25,0.5\n2,3,4\n",
        "größe,y\n1.5,-2\n1234.25,0.5\n3,4\n".encode("cp1252"),
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content).X.tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "message"),
    [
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
        ("name,x\na,1\nb,2\nTotal,3\n", "line 4: .* totals"),
        ('x,y,note\n1,2,"open\n3,4,b\n5,6,c"\n7,8,d\n', "line 2, column note: a quote is not closed"),
        ("name,x,y\nz,<0.1,<0.1\n" + lines("a,{xy}"), "line 2, column x: '<0.1'"),
        ("name,x,y\nz,trace,n.d.\n" + lines("a,{xy}"), "line 2, column x: 'trace'"),
        ("z,<0.1,<0.1\n" + lines("a,{xy}"), "line 1, column 2: '<0.1'"),
        ("z,,\n" + lines("a,{xy}"), "line 1, column 2: the value is missing"),
        ("x,y\ncm,kg\n" + lines("{xy}"), "line 2, column x: .* --ignore-lines 2"),
        ("Survey, north side\nx,y\n" + lines("{xy}"), "line 2, .* --skip 1 --header"),
        ("Survey,2026,\nname,x,y\n" + lines("a,{xy}"), "line 1: .* --skip 1"),
        ("x,y,z\n" + lines("{xy},<{i}"), "line 2, column z: '<1'"),
        ("x,y,z\n" + lines("{xy},{i} kg"), "line 2, column z: '1 kg'"),
        ("x,y,v\n" + lines('{xy},"[0.{i}, 2.5]"'), "line 2, column v: .* --exclude"),
        ("x,y\n" + lines("{key},{xy}"), "line 1: it has 2 fields"),
        ("1,46\n1,033\n", "line 1: 1,46 could be two numbers or one"),
        ("mass\n1 234\n2 500\n", "line 2: 1 234 could be two numbers or one"),
        (lines("{xy},a|{key}"), "line 1: either .* --delimiter"),
        ("sample,400,450\n" + lines("a,{xy}"), "line 1: .* --header or --no-header"),
        ("532.5,405.5\n" + lines("{xy}"), "line 1: .* --header or --no-header"),
        ("1990;2010\n1;3000\n7;40\n2500;9\n", "line 1: .* --header or --no-header"),
        ("PatientID,x,y\n" + lines("{key},{xy}"), "line 2: column PatientID .* --exclude PatientID"),
        ("x,y,t\n" + lines("{xy},{i}"), "column t looks like an identifier, since it numbers the rows"),
        (lines("{i}0,{xy}"), "column 1 looks like an identifier"),
        ("Matrikel,x,y\n" + lines("4{key:04},{xy}"), "column Matrikel looks like an identifier"),
        ("x,y\n" + lines("{xy}") + "27.5,123.3\n", "line 8: .* sums .* --ignore-lines 8"),
        ("x,y\n27.5,123.3\n" + lines("{xy}"), "line 2: .* sums"),
        ("x,y\n" + lines("{xy}") + "27.5,20.55\n", "line 8: .* sums"),
        ("x,y\n" + lines("{xy}") + "4.583,20.55\n3.86,9.29\n", "line 8: .* means"),
        ("x,y\n" + lines("{xy}") + "27.5,123.3\n" + lines("{xy}"), "line 8: .* sums"),
        ("x,y\n" + lines("{xy}") + "Source: us\n", "line 8: it has 1 fields .* --ignore-lines 8"),
        ("state,2020\nAL,5024\nAK,733\nAZ,7151\n", "line 1: .* --header or --no-header"),
        ("1990\n5024\n1950\n7151\n", "line 1: .* --header or --no-header"),
        ("state,2020,2020\nAL,5024,3\nAK,733,5000\n", "line 1: .* --header or --no-header"),
        ("x\n1.5\n\n1.7\n", "line 3, column x: the value is missing"),
        ("x\n\n1.5\n1.7\n", "line 2, column x: the value is missing"),
        ('1.5\n""\n1.7\n', "line 2, column 1: the value is missing"),
        *(
            (f"x,y,{name}\n1.5,2,0\n3,4,1.0\n5,6.5,0\n", "looks like a class, .* --exclude")
            for name in ("target", "Class", "LABEL", "true_label", "cluster")
        ),
        ("x,y\n", "no rows"),
        ("\n\n", "no rows"),
        ("x,y\n1,2\n".encode("utf-16"), "--encoding utf-16"),
    ],
)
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
    summed = "x,y\n" + lines("{xy}") + "27.5,123.3\n"
    assert read(summed, ignore_lines=[range(2, 4), range(8, 9)]).X[:, 0].tolist() == [0.9, 8.1, 8.3, 7.9]
    assert read(summed, keep_totals=True).X[-1].tolist() == [27.5, 123.3]
    assert read("id,x,y\n" + lines("{key},{xy}"), exclude=["id"]).names == ["x", "y"]
    assert read("id,x,y\n" + lines("{key},{xy}"), "id,x").X[1].tolist() == [31, 1.2]


def test_ordinary_numbers_raise_no_doubt(read, rng):
    steps = np.arange(20) / 4
    grid = np.argwhere(np.ones((3, 3))) * 2.5
    centred = (noise := rng.normal(size=(30, 3))) - noise.mean(axis=0)
    for X in (np.c_[steps, 2 * steps], grid, centred, rng.integers(1, 6, (40, 12)), rng.integers(0, 2, (9, 3))):
        np.testing.assert_array_equal(read(pd.DataFrame(X).add_prefix("x").to_csv(index=False)).X, X)
    assert read("age,refractive index\n" + lines("{key},1.{i}")).names == ["age", "refractive index"]
    assert read("class size,target\n" + lines("{key},1.{i}")).names == ["class size", "target"]
    assert read("1999\n2004\n1987\n\n").X.tolist() == [[1999], [2004], [1987]]
    assert read("x,target\n1.5,0\n2,1\n", "x,target").X.tolist() == [[1.5, 0], [2, 1]]


def test_choosing_columns(read):
    content = "Title\nname,X,y,z\na,1,2,\nb,4,5,6\n"
    assert read(content, "y,x").X.tolist() == [[2, 1], [5, 4]]
    chosen = read(content, "2-3")
    assert chosen.names == ["X", "y"]
    assert "Columns not used: name, z." in chosen.notes
    assert "Lines taken as a title: 1." in chosen.notes
    for columns, message in [
        ("w", "no column 'w'"),
        ("0", "no column '0'"),
        ("x,2", "twice"),
        ("name", "line 3"),
        ("3-2", "backwards"),
    ]:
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
        assert select(read_table(tmp_path / name)).X.tolist() == VALUES
    frame.assign(y=[1, None, 2]).to_parquet(tmp_path / "hole.parquet")
    with pytest.raises(ValueError, match="row 2, column y: the value is missing"):
        select(read_table(tmp_path / "hole.parquet"))


def test_numbers_that_are_no_quantities_in_parquet(tmp_path):
    frame = pd.DataFrame(VALUES, columns=["x", "y"], index=pd.Index([70, 3, 9], name="patient"))
    frame["month"] = pd.PeriodIndex(["2020-01", "2024-01", "2020-01"], freq="M")
    frame["band"] = pd.IntervalIndex.from_breaks([0, 10, 20, 50])
    frame["grade"] = pd.Categorical([5, 1, 5])
    frame.to_parquet(path := tmp_path / "t.parquet")
    assert select(read_table(path)).X.tolist() == VALUES
    assert select(read_table(path), labels="month").labels.tolist() == [600, 648, 600]
    fresh = subprocess.run(
        [sys.executable, "-m", "exactfit", "kmeans", path, "-k", "1"], capture_output=True, text=True
    )
    assert "Columns used: x, y." in fresh.stdout  # where pandas has not told Arrow of its types
    bare = pa.table(frame[["x", "y"]].rename_axis(None)).replace_schema_metadata()
    parquet.write_table(bare, path)
    assert select(read_table(path)).X.tolist() == VALUES


def test_an_index_that_only_later_parts_store(tmp_path):
    frame = pd.DataFrame(VALUES, columns=["x", "y"])
    frame.to_parquet(tmp_path / "0.parquet")
    frame.set_axis(pd.Index([70, 3, 9], name="patient")).to_parquet(tmp_path / "1.parquet")
    assert select(read_table(tmp_path)).X.tolist() == VALUES * 2


@pytest.mark.parametrize("keys", [[2020, 2021, 2022], ["a", "b c", "d"]])
def test_partitions_that_keep_their_key_in_the_files(tmp_path, keys):
    for key, (x, y) in zip(keys, VALUES, strict=True):
        (folder := tmp_path / f"key={key}".replace(" ", "%20")).mkdir()
        parquet.write_table(pa.table({"key": [key], "x": [float(x)], "y": [float(y)]}), folder / "00000000.parquet")
    assert select(read_table(tmp_path)).X.tolist() == VALUES
    assert select(read_table(tmp_path), labels="key").labels.tolist() == keys


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("snapshot/snapshot-1", "Paimon"),
        ("_spark_metadata/0", "Spark"),
    ],
)
def test_a_table_with_a_log_is_refused_from_above_and_below(tmp_path, log, kind):
    for name in (log, "data/0.parquet"):
        (path := tmp_path / "table" / name).parent.mkdir(parents=True)
        parquet.write_table(pa.table({"x": [1.5]}), path)
    for folder in (tmp_path, tmp_path / "table", tmp_path / "table" / "data"):
        with pytest.raises(ValueError, match=f"table of {kind}.* deleted rows"):
            read_table(folder)


@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.list_(pa.float32(), 2), pa.large_list(pa.float64())])
def test_a_parquet_column_of_vectors(tmp_path, kind):
    parquet.write_table(pa.table({"v": pa.array(VALUES, kind), "z": [0.5, 7, 8]}), tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    assert select(table).names == ["v[1]", "v[2]", "z"]
    assert select(table, table.parse("v")).X.tolist() == select(table, exclude=["2"]).X.tolist() == VALUES


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([[1.0, 2], [3, 4], [5]], "row 3, column v: .* different lengths"),
        ([[1.0], None, [5]], "row 2, .* missing"),
        ([[[1.0]], [[2.0]], [[3.0]]], "column v: it holds list"),
        (["1.5", "2", "3"], "column v: it holds string"),
        ([{"id": 4}, {"id": 9}, {"id": 1}], "v.id looks like an identifier"),
    ],
)
def test_numbers_in_parquet_are_never_passed_over(tmp_path, column, message):
    parquet.write_table(pa.table({"v": column, "z": [0.5, 7, 8]}), tmp_path / "t.parquet")
    with pytest.raises(ValueError, match=message):
        select(read_table(tmp_path / "t.parquet"))


def test_a_parquet_folder_is_read_in_the_order_of_its_parts(tmp_path):
    with pytest.raises(ValueError, match="no Parquet files"):
        read_table(tmp_path)
    for i in range(12):
        (folder := tmp_path / f"year={2020 + i // 11}").mkdir(exist_ok=True)
        parquet.write_table(pa.table({"x": [i / 2 if i else 0]}), folder / f"part.{i}.parquet")
    (tmp_path / "_SUCCESS").touch()
    chosen = select(read_table(tmp_path), labels="year")
    assert (chosen.X[:, 0].tolist(), chosen.labels.tolist()) == ([i / 2 for i in range(12)], [2020] * 11 + [2021])
    assert select(read_table(tmp_path)).names == ["x"]
    parquet.write_table(pa.table({"x": [1.0], "y": [2.5]}), folder / "part.12.parquet")
    with pytest.raises(ValueError, match="row 1, column y: the value is missing"):
        select(read_table(tmp_path))


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        (".gz", gzip.compress),
        (".bz2", bz2.compress),
        (".XZ", lzma.compress),
        (".zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed_text(tmp_path, suffix, compress):
    path, text = tmp_path / f"t.csv{suffix}", b"x;y\r\n1,5;-2\r\n1234,25;0,5\r\n3;4\r\n"
    path.write_bytes(compress(text))
    assert select(read_table(path)).X.tolist() == VALUES
    for damaged in (compress(text)[:-9], text):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="is damaged"):
            read_table(path)


@pytest.mark.parametrize(
    ("content", "column", "labels"),
    [
        ("label\n0\n1.0\n-1\n", None, [0, 1, -1]),
        ("a\nb\n\na\n", None, ["a", "b", "a"]),
        ("kind\na\n\nb\n\n", None, ["a", "", "b"]),
        ("a\n\nb\n", None, ["a", "", "b"]),
        ("rownames,x\n1,5\n2,7\n3,5\n", None, [5, 7, 5]),
        ("cluster 1\ncluster 2\ncluster 1\n", None, ["cluster 1", "cluster 2", "cluster 1"]),
        ('"a, b"\n"c, d"\n"a, b"\n', None, ["a, b", "c, d", "a, b"]),
        (",cluster\n0,5\n1,7\n2,5\n", None, [5, 7, 5]),
        (",0\n0,5\n1,7\n2,5\n", None, [5, 7, 5]),
        ('"x"\n"1" 5\n"2" 7\n"3" 5\n', None, [5, 7, 5]),
        ("who;kind\na;u\nb;v\nc;u\n", "kind", ["u", "v", "u"]),
    ],
)
def test_label_files(tmp_path, content, column, labels):
    (path := tmp_path / "labels.txt").write_text(content)
    assert read_labels(path, 3, "utf-8", column).tolist() == labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0\n1\n1\n2\n", "4 labels, but the table has 3 rows"),
        ("", "no labels"),
        ("id,cluster\n0,5\n1,7\n2,5\n", "line 2: .* --label-column"),
        ("0 5\n0 7\n1 5\n", "line 1: .* --label-column"),
        ("a\tu\nb\tv\nc\tu\n", "--label-column"),
        (",cluster\n2,5\n0,7\n1,5\n", "--label-column"),
    ],
)
def test_doubtful_label_files(tmp_path, content, message):
    (path := tmp_path / "labels.txt").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_labels(path, 3, "utf-8")
