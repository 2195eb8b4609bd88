from datetime import date

import pytest

from device.domain.errors import EnrolmentError
from device.operations.parsing.fields import FieldParser

TODAY = date(2027, 1, 31)
OPTION_PARSER, CELL_PARSER = FieldParser(TODAY), FieldParser(TODAY, is_from_spreadsheet=True)


@pytest.mark.parametrize(
    "text",
    [
        *("212:7041", " 212 : 07041 ", "13900673", "0013900673", "0xD41B81", "0XD41b81", "00D41B81"),
        *("13,900,673", "13.900.673,00", "13 900 673", "13\u202f900\u202f673", "13'900'673", "13900673.0"),
    ],
)
def test_every_form_of_a_card_gives_the_same_number(text):
    assert CELL_PARSER.parse_field("card", text) == 212 * 65536 + 7041


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "scientific notation by a spreadsheet") for text in ["1.2E+09", "1,2E+09", "1E+09"]),
        *((text, "into a time") for text in ["12:34:00", "12:34:00 PM", "12:34 pm", "1900-01-13 17:21:00"]),
        *((text, "into a fraction") for text in ["0.5236", "0,5236", "13,72291667", "14.00", "212,7041"]),
        *((text, "ambiguous") for text in ["12,345", "12.345", "12 345"]),
        ("12E345", "needs 0x"),
        ("65536:1", "at most 65535"),
        ("4294967296", "32 bits"),
        *((text, "not a card") for text in ["-1", "dead", "n/a", "1_000", "0x", "1.234.567.0", "9" * 5000]),
    ],
    ids=lambda text: text[:20],
)
def test_mangled_card_is_refused_with_the_cause(text, cause):
    with pytest.raises(EnrolmentError, match=cause):
        CELL_PARSER.parse_field("card", text)


def test_option_may_separate_the_facility_code_with_a_comma():
    assert OPTION_PARSER.parse_field("card", "212,07041") == 212 * 65536 + 7041


@pytest.mark.parametrize(
    "text",
    [
        *("2027-06-30", "20270630", "2027/6/30", "2027. 6. 30.", "30.06.2027", "30.6.27", "30-06-2027"),
        *("30/06/2027", "6/30/2027", "6/30/27", "30-Jun-27", "30th June 2027", "Wednesday, June 30, 2027"),
        *("2027-06-30 00:00:00", "2027-06-30T23:59:59Z", "6/30/2027 12:00:00 AM", "+150d"),
    ],
)
def test_every_form_of_a_date_gives_the_same_day(text):
    assert CELL_PARSER.parse_field("valid_until", text) == date(2027, 6, 30)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Today", TODAY),
        ("tomorrow", date(2027, 2, 1)),
        ("-1d", date(2027, 1, 30)),
        ("+2 weeks", date(2027, 2, 14)),
        ("+1m", date(2027, 2, 28)),
        ("+11m", date(2027, 12, 31)),
        ("+1Y", date(2028, 1, 31)),
        ("05/05/2027", date(2027, 5, 5)),
        ("01.02.2027", date(2027, 2, 1)),
        ("None", None),
    ],
)
def test_date_has_the_expected_value(text, expected):
    assert OPTION_PARSER.parse_field("valid_from", text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2027", "2027-01-02 or 2027-02-01"),
        ("01-02-2027", "ambiguous"),
        ("30/06/27", "2027-06-30 or 2030-06-27"),
        ("46568", "day number"),
        ("2027-06-30 18:00", "time of day"),
        ("+99999y", "outside the years"),
        *((text, "not a date") for text in ["31.02.2027", "31.12.99", "06.30.2027", "Jun-27", "7", "+7"]),
    ],
)
def test_doubtful_date_is_refused_with_the_cause(text, cause):
    with pytest.raises(EnrolmentError, match=cause):
        CELL_PARSER.parse_field("valid_until", text)


def test_date_order_selects_one_reading_and_refuses_the_others():
    parser = FieldParser(TODAY, "mdy")
    assert parser.parse_field("valid_from", "01/02/2027") == date(2027, 1, 2)
    assert parser.parse_field("valid_from", "2027/02/01") == date(2027, 2, 1)
    with pytest.raises(EnrolmentError, match="in the order mdy"):
        parser.parse_field("valid_from", "30/06/2027")


def test_only_an_explicit_no_is_a_false_flag():
    flags = [CELL_PARSER.parse_field("suspended", text) for text in ["Yes", "WAHR", "x", "FALSE", "0"]]
    assert flags == [True, True, True, False, False]
    for text in ["None", "-", "maybe"]:
        with pytest.raises(EnrolmentError, match="neither yes nor no"):
            CELL_PARSER.parse_field("suspended", text)
