import argparse
import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bisector.cli.names import match_column, match_columns
from bisector.cli.reader import add_data_arguments, read_data, refuse_identifiers

PLAIN = "dose,count,site\n1.5,2,north\n-2.25,3,south\n0.125,40,north\n"
EXPECTED = {"dose": [1.5, -2.25, 0.125], "count": [2, 3, 40], "site": ["north", "south", "north"]}
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")
FROM_R = '"dose","count","site"\n"1",1.5,2,"north"\n"2",-2.25,3,"south"\n"3",0.125,40,"north"\n'
MEASURED = "x,y\n" + "".join(f"{i}.5,{i}\n" for i in range(20))


@pytest.fixture
def read(tmp_path):
    def read(content, *options, name="data.csv", **keywords):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        parser = argparse.ArgumentParser()
        add_data_arguments(parser)
        parser.add_argument("--formula")
        parser.set_defaults(threads=None)
        return read_data(parser.parse_args([str(tmp_path / name), *options]), **keywords)

    return read


FORMS = {
    "plain": PLAIN,
    "tabs": PLAIN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "decimal commas under a title": "Trial 7, spring\n" + EUROPEAN,
    "byte-order mark": "\ufeff" + PLAIN,
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "blank rows": "\n" + PLAIN.replace("south\n", "south\n\n,,\n  \n") + ",,\n\n",
    "title": "Trial 7\n\n" + PLAIN,
    "padded title": "Trial 7,,\r\n,,\r\n" + PLAIN,
    "spaces": PLAIN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in PLAIN.split()),
    "empty column": PLAIN.replace("\n", ",\n"),
    "row labels": "".join(f"{i or ''},{line}\n" for i, line in enumerate(PLAIN.split())),
    "repeated row labels": "".join(f"{'7' * bool(i)},{line}\n" for i, line in enumerate(PLAIN.split())),
    "two levels of row labels": "".join(
        f"{i or ''},{i or ''},{row}\n" for i, row in enumerate(PLAIN.split())
    ),
    "row labels, saved twice": "".join(f"{i or 'Unnamed: 0'},{row}\n" for i, row in enumerate(PLAIN.split())),
    "write.csv": '"",' + FROM_R,
    "write.table": FROM_R.replace(",", "\t"),
    "no last newline": PLAIN.strip(),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_give_the_same_frame(read, form):
    frame = read(FORMS[form])
    assert frame.to_dict("list") == EXPECTED
    assert frame.dtypes.astype(str).tolist() == ["float64", "int64", "category"]


def test_a_single_column_may_have_decimal_commas(read):
    assert read("dose\n0\n0,25\n1,5\n").to_dict("list") == {"dose": [0, 0.25, 1.5]}
    with pytest.raises(ValueError, match=r"'1,250'.*--decimal"):
        read("dose\n1,250\n2,500\n")


def test_compression_and_encodings(read):
    assert read(gzip.compress(PLAIN.encode()), name="data.csv.gz").to_dict("list") == EXPECTED
    assert read(PLAIN.encode("utf-16"), "--encoding", "utf-16").to_dict("list") == EXPECTED
    assert read("a,b\né,1\n".encode("cp1252"), "--encoding", "cp1252")["a"][0] == "é"


def test_numbers_are_read_exactly(read):
    frame = pd.DataFrame(
        np.random.default_rng(0).standard_cauchy((3000, 3)) * [1, 1e-30, 1e30], columns=[*"abc"]
    )
    pd.testing.assert_frame_equal(read(frame.to_csv(index=False)), frame, check_exact=True)
    pd.testing.assert_frame_equal(read(frame.to_csv(sep=";", decimal=",")), frame, check_exact=True)


def test_labels_stay_text_and_numbers_go_missing(read, capsys):
    frame = read("level,code,x\nNA,01,1.5\nNone,1,NA\n01,2,\n1,2,4\n,1,5\n", "--na=")
    assert frame["level"].tolist()[:4] == ["NA", "None", "01", "1"]
    assert frame["code"].tolist() == ["01", "1", "2", "2", "1"]
    np.testing.assert_array_equal(frame["x"], [1.5, np.nan, np.nan, 4, 5])
    said = capsys.readouterr().err
    assert "5 rows and 3 columns" in said
    assert "level (4 levels), code (3 levels)" in said
    assert "missing: level (1), x (2)" in said


def test_spellings_of_one_label(read, capsys):
    frame = read("town,x\nZ\u00fcrich,1\nZu\u0308rich,2\nBern,3\nbern,4\n")
    assert list(frame["town"].cat.categories) == ["Bern", "Z\u00fcrich", "bern"]
    assert "look alike, but are kept apart: Bern, bern" in capsys.readouterr().err


def test_options_settle_what_is_unclear(read):
    assert read(MEASURED + "?,-99\n", "--na", "?", "--na=-99").iloc[-1].isna().all()
    assert read("a;b\n1,234;1\n", "--decimal", ",")["a"][0] == 1.234
    assert read("a;b\n1.234;1\n", "--decimal", ".")["a"][0] == read("a;b\n1.234;0.5\n")["a"][0] == 1.234
    assert list(read("a,b\n10,1\n9,1\n", "--factor", "a")["a"].cat.categories) == ["9", "10"]
    assert list(read("1,2\n3,4\n", "--skip", "0")) == ["1", "2"]
    assert read("one,two,three\n" + PLAIN, "--skip", "1").to_dict("list") == EXPECTED
    assert list(read(MEASURED + "oops,1\n", "--ignore", "x")) == ["y"]
    assert list(read(PLAIN, "--columns", "site", needed=["Dose", None])) == ["dose", "site"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "line 1 holds no column names"),
        ("a,a\n1,2\n", "more than one column is named 'a'"),
        (PLAIN + "1,2\n", "3 fields, but the row '1,2' has 2"),
        ("a,b\n1,2,3\n4,5,6\n", "2 fields, but the row '1,2,3' has 3"),
        (MEASURED + "oops,1\n", "'x' looks numeric, but data row 21 has 'oops'"),
        ("a;b\n1,234;1\n", "'1,234'.*--decimal"),
        ("a;b\n1.234;950\n", "'1.234'.*--decimal"),
        ("a;b\n1,5;1.234\n", "'1.234'"),
        (PLAIN.replace("south", '"south'), "quote before 'south"),
        ("site,n\na,1\nb,2\nTotal,3\n", "last row starts with 'Total'"),
        (PLAIN.replace("south", "so\0uth"), "NUL bytes"),
        ("a,b\n5%,1\n", "'5%'"),
        ("a,b\né,1\n".encode("cp1252"), "--encoding"),
        ((MEASURED + "1,1\n" * 20_000 + "é,1\n").encode("cp1252"), "--encoding"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_unclear_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_only_the_named_file_is_read(read):
    read("a,b\n1,2\n", name="d1.csv")
    assert read(PLAIN, name="d[1].csv").to_dict("list") == EXPECTED
    with pytest.raises(ValueError, match="does not exist"):
        read(None, name="d*.csv")


def test_parquet_keeps_its_types(read):
    stored = pd.DataFrame(
        {
            "code": ["1", "2", None],
            "size": pd.Categorical(["small", "large", "small"], ["small", "large"]),
            "price": [Decimal("1.5"), Decimal("2.25"), None],
            "n": [1, 2, 3],
        },
        index=[7, 3, 5],
    )
    frame = read(stored.to_parquet(), name="data.parquet")
    assert list(frame) == list(stored)
    assert list(frame["code"].cat.categories) == ["1", "2"]
    assert list(frame["size"].cat.categories) == ["small", "large"]
    np.testing.assert_array_equal(frame[["price", "n"]], [[1.5, 1], [2.25, 2], [np.nan, 3]])


def test_identifiers_are_refused_as_factors(read):
    refuse_identifiers(read(PLAIN))
    with pytest.raises(ValueError, match="'id' has 30 different labels"):
        refuse_identifiers(read("id,x\n" + "".join(f"p{i},1\n" for i in range(30))))


def test_names_are_matched_helpfully():
    columns = ["Body mass", "age", "AGE", "height, cm"]
    assert match_columns(["body_mass,age", "height, cm"], columns, "--keep") == [
        "Body mass",
        "age",
        "height, cm",
    ]
    with pytest.raises(ValueError, match="did you mean 'age' or 'AGE'"):
        match_column("Age", columns, "--keep")
    with pytest.raises(ValueError, match=r"--keep: no column is named 'zzz'; there are Body mass, age"):
        match_column("zzz", columns, "--keep")


@pytest.mark.parametrize("form", ["x,y\n", "x;y\n"])
@pytest.mark.parametrize(
    "late", ["7", " 7 ", '"7"', "", " ", "NA", "nan", "inf", "1e3", "1.5", "1,5", "oops", "0x1"]
)
@pytest.mark.parametrize("other", ["", "2"])
def test_a_late_cell_reads_the_same_whether_or_not_arrow_converts(read, form, late, other):
    delimiter, mark = form[1], "." if form[1] == "," else ","
    rows = [f"{i}{mark}25{delimiter}{i}{mark}5\n" for i in range(5000)]
    content = "".join([form, *rows, f"{late}{delimiter}{other}\n", *rows[:3]])
    outcomes = []
    for options in [[], ["--na", "unused"]]:  # --na keeps every cell as text
        try:
            outcomes.append(read(content, *options).to_csv())
        except ValueError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


def test_a_factor_of_fractions_keeps_its_spelling(read):
    frame = read("Daily dose,y\n0.50,1.5\n1.0,2.5\n0.50,3.5\n", "--factor", "daily_dose")
    assert list(frame["Daily dose"]) == ["0.50", "1.0", "0.50"]


@pytest.mark.parametrize(
    ("content", "options", "labels"),
    [
        ('"g","x"\n"EU",1.5\nNA,2\n"NA",3\n', [], ["EU", None, "NA"]),
        ('"g","x"\nTRUE,1e-04\nNA,NA\nFALSE,Inf\n', [], ["TRUE", None, "FALSE"]),
        ('"g"\n"EU"\nNA\n', [], ["EU", None]),
        ("g,x\nEU,NA\nNA,2\n", [], ["EU", None]),
        ('g,x\n"NA",NA\nNA,2\nEU,3\n', [], ["NA", None, "EU"]),
        ("g  ,x  \nEU ,NA \nNA ,2  \n", [], ["EU", None]),
        ("x, g\nNA, EU\n2, NA\n", [], ["EU", None]),
        ("g,x\nEU,NA\nNA,2\n", ["--ignore", "x"], ["EU", None]),
        ('"g","x"\n"EU","NA"\n"NA","2"\n', [], ["EU", None]),
        ("g,x\n1,1\nNA,2\n", ["--factor", "g"], ["1", None]),
        ("g,x\nEU,1\nNA,2\n", ["--na", "NA"], ["EU", None]),
        ("g,x\nEU,NA\nNA,2\n", ["--na="], ["EU", "NA"]),
        ('"g","x"\n"EU",1\nNA,2\n', ["--na="], ["EU", "NA"]),
    ],
)
def test_na_is_missing_where_the_file_or_an_option_shows_it(read, content, options, labels):
    assert [None if pd.isna(label) else label for label in read(content, *options)["g"]] == labels


@pytest.mark.parametrize(
    "content",
    ["g,x\nEU,1\nNA,\n", "x, g\n1, EU\n2, NA\n", '"g","x"\nEU,1\nNA,2\n', '"g","x"\n"EU","1"\n"NA","2"\n'],
)
@pytest.mark.parametrize("options", [[], ["--na=-99"], ["--factor", "g"], ["--formula", "x ~ ."]])
def test_otherwise_na_is_asked_about(read, content, options):
    with pytest.raises(ValueError, match=r"'g' has 'NA' in data row 2.*--na NA.*--na="):
        read(content, *options)


def test_a_column_outside_the_model_is_not_refused(read):
    content = "y,x,g,width\n1,2,EU,3.5 mm\n2,3,NA,4 mm\n"
    assert read(content, "--formula", "y ~ np.log(x + 0.5)")["width"].tolist() == ["3.5 mm", "4 mm"]
    assert read(content, needed=["g"], factors=["g"], copy_columns=True)["g"].tolist() == ["EU", "NA"]


@pytest.mark.parametrize("name", ["data.parquet", "data.feather"])
def test_a_stored_index_is_used_only_if_it_is_named(read, tmp_path, name):
    stored = pd.DataFrame({"firm": ["a", "b"], "year": [7, 9], "x": [1.5, 2], "g": ["NA", "EU"]})
    table = pa.Table.from_pandas(stored.set_index(["firm", "year"]))
    if name.endswith("parquet"):
        table.to_pandas().to_parquet(tmp_path / name)
    else:
        with pa.ipc.new_file(tmp_path / name, table.schema) as writer:
            writer.write(table)
    assert read(None, name=name).to_dict("list") == stored[["x", "g"]].to_dict("list")
    assert list(read(None, "--ignore", "firm", name=name)) == ["x", "g"]
    assert list(read(None, "--columns", "x,Firm", name=name)) == ["x", "firm"]
    assert list(read(None, "--formula", "x ~ log(year)", name=name)) == ["x", "g", "year"]
    assert list(read(None, name=name, needed=["year"])) == ["x", "g", "year"]


@pytest.mark.parametrize(
    "cells",
    [
        ["37.6 mm", "40 mm"],
        ["10mg", "20mg"],
        ["-3.5 °C", "21 °C"],
        ["21.5 kg/m2", "1,200 kg/m2"],
        ["5 µg/L", "NA", "7 µg/L"],
        [f"{i} {'kg' if i % 2 else 'g'}" for i in range(30)],
    ],
)
def test_numbers_with_units_are_refused(read, cells):
    content = pd.DataFrame({"size": cells, "y": 1}).to_csv(index=False)
    with pytest.raises(ValueError, match=f"'size' looks numeric, but data row 1 has '{cells[0]}'"):
        read(content)
    assert read(content, "--factor", "size", "--na=")["size"].tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [["4th", "5th"], ["2WD", "4WD"], ["1 low", "2 high"], ["10-19 y", "20-29 y"], ["none", "10mg", "20mg"]],
)
def test_labels_may_start_with_a_digit(read, cells):
    assert read(pd.DataFrame({"g": cells, "y": 1}).to_csv(index=False))["g"].tolist() == cells


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize(("opened", "closed"), [(0, 1), (2, 3), (2, 6), (2, None), (3000, 3002)])
@pytest.mark.parametrize("closing", ['"{}', '"{}"', '{}"'])
def test_an_open_quote_never_swallows_rows(read, newline, column, opened, closed, closing):
    rows = [
        ["a", "b", "c"],
        *([f"left{i % 3}", f"middle{i % 3}", f"right{i % 3}"] for i in range(opened + 9)),
    ]
    rows[opened][column] = '"' + rows[opened][column]
    if closed:
        rows[closed][column] = closing.format(rows[closed][column])
    with pytest.raises(ValueError, match="quote"):
        read("".join(",".join(row) + newline for row in rows))


@pytest.mark.parametrize("note", ["two\nlines", "1 High St, Leeds\nYorkshire, UK", 'a 5" pipe,\nbent'])
def test_a_quoted_cell_may_have_several_lines(read, note):
    frame = pd.DataFrame({"x": [1, 2, 3], "note": ["none", note, "none"], "y": [4, 5, 6]})
    assert read(frame.to_csv(index=False)).to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize(
    "content", [",g\n0,a\n1,b\n", '"","g"\n"1","a"\n"2","b"\n', "Title,\n,g\nx,a\ny,b\n"]
)
def test_one_column_beside_row_names_keeps_its_header(read, content):
    assert read(content).to_dict("list") == {"g": ["a", "b"]}
    assert list(read(content, "--columns", "column1,g")) == ["column1", "g"]


def test_a_late_na_among_numbers_counts_too(read):
    frame = read("g,x\n" + "EU,1.5\n" * 200 + 'NA,2\n"NA",NA\n')
    assert frame.isna().sum().tolist() == [1, 1] and frame["g"].iloc[-1] == "NA"
