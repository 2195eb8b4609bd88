import csv
import io
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from device.domain.errors import EarisError
from device.formatting import escape_text_cell, unescape_text_cell
from device.operations.parsing.table import MAX_FILE_BYTES, MAX_ROW_COUNT, InvalidTableError
from device.operations.people_csv import decode_people, encode_people
from tests.door_support import create_person

TODAY = date(2027, 1, 31)
CONVERTIBLE_NAMES = ["=cmd", "'=x", "007", "1/2", "TRUE", "Wahr", "1e5", "May 5", "Mon Jan 4", "#N/A", "-"]


def decode_text(text):
    return decode_people(text.encode(), TODAY)


@pytest.mark.parametrize(
    "text",
    [
        "name,card,valid_until\nZoë,1:2,2027-06-30",
        "\ufeffname;card;valid_until\r\nZoë;1:2;30.06.2027\r\n",
        "name\tcard\tvalid_until\rZoë\t1:2\t2027-06-30\r",
        '"NAME";" Card ";"Valid\nUntil"\n"Zoë";"1:2";"2027-06-30"\n',
        'name, card, Valid-Until\n Zoë , "1:2", 2027-06-30 \n',
        'sep=;\nMembers, "2027"\nName;Chess club\n;;\nName;Card;ValidUntil\n\n;;\nZoë;1:2;2027-06-30\n;;\n',
        ",Fee,valid_until,card,name,\n,12.50,2027-06-30,1:2,Zoë,,,\n,paid in cash,,,,\n",
        "name,card,valid_until\nZoë,1:2,2027-06-30\nname,card,valid_until\nTotal,65538,\n",
    ],
)
def test_file_is_read_as_spreadsheets_save_it(text):
    file = decode_text(text)
    assert file.problems == []
    assert [(row.name, row.values) for row in file.rows] == [
        ("Zoë", {"card": 65538, "valid_until": date(2027, 6, 30)})
    ]


def test_ignored_columns_and_rows_are_reported():
    assert decode_text("name,expires\nAda,2027-06-30\nTotal: 1,\n").warnings == [
        "ignored the columns: expires",
        "ignored the rows that hold a total or a note: 3",
    ]


def test_line_break_in_a_cell_is_a_space_and_does_not_count_as_a_row():
    rows = decode_text('name\n"Ada\r\nLovelace"\nBob').rows
    assert [(row.number, row.name) for row in rows] == [(2, "Ada Lovelace"), (3, "Bob")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Members\n\nname,card\n,7", "row 4, column name: the cell is empty"),
        ("name,group\n#NAME?,", "row 2, column name: '#NAME?' is a spreadsheet's error value"),
        ("name,group\nLovelace, Ada,staff", "row 2: it has more cells than the header"),
        ("name,card,Card\nAda,1,2", "row 1, column card: the header has this column more than once"),
        (
            "name,valid untill\nAda,2027-06-30",
            "row 1, column valid untill: correct the heading to valid_until",
        ),
        ("name,card\nAda,00D41B81\nBob,123456", "row 3, column card: '123456' may be hexadecimal"),
    ],
)
def test_problem_names_its_row_and_column(text, expected):
    [problem] = decode_text(text).problems
    assert str(problem).startswith(expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name\nZoë".encode("cp1252"), "CSV UTF-8"),
        ("name\nAda".encode("utf-16"), "CSV UTF-8"),
        (b"", "no header"),
        (b"Ada,staff\n", "no header with a column 'name'"),
        (b'name\nAda\n"Bob\nCy\n', "row 3: it is not valid CSV"),
    ],
)
def test_unreadable_file_is_refused(content, cause):
    with pytest.raises(EarisError, match=cause):
        decode_people(content, TODAY)


def test_file_over_a_limit_is_refused():
    with pytest.raises(EarisError, match="larger than 16 MiB"):
        decode_people(bytes(MAX_FILE_BYTES + 1), TODAY)
    with pytest.raises(EarisError, match="more than 50,000 rows"):
        decode_text("name\n" + "Ada\n" * (MAX_ROW_COUNT + 1))


def test_error_message_is_bounded():
    error = InvalidTableError(decode_text("name,card\n" + f"Ada,{'z' * 2000}\n" * 60).problems)
    assert len(error.problems) == 60
    assert str(error).endswith("\nand 10 more")
    assert len(str(error)) < 25_000


@pytest.mark.parametrize("name", CONVERTIBLE_NAMES)
def test_convertible_name_and_card_are_written_as_text(name):
    content = encode_people([create_person(name, group=name, card=12 * 65536 + 34)])
    [cells] = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert (cells["name"], cells["group"], cells["card"]) == (f"'{name}", f"'{name}", "'12:34")


@pytest.mark.parametrize("delimiter", ",;")
def test_names_round_trip(delimiter):
    names = [*CONVERTIBLE_NAMES, "'t Hooft", "a;=1+1", 'Smith, "Bud"', "李明", "none", "name", "Total"]
    file = decode_people(encode_people(map(create_person, names), delimiter), TODAY)
    assert ([row.name for row in file.rows], file.problems) == (names, [])


def test_cell_with_a_semicolon_is_quoted():
    assert b'"Ada;=1+1"' in encode_people([create_person("Ada;=1+1")])


def test_ordinary_text_has_no_apostrophe_added_or_removed():
    for text in ["Ada", "Person 2", "3M", "Martin 2", "O'Neil", "0a1b2c"]:
        assert escape_text_cell(text) == text
    assert unescape_text_cell("'t Hooft") == "'t Hooft"


@settings(derandomize=True, max_examples=200)
@given(st.text("'=-#01eEa/ .", max_size=6))
def test_unescaping_inverts_escaping(text):
    assert unescape_text_cell(escape_text_cell(text)) == text
