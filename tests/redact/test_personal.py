import pytest
from hypothesis import given
from hypothesis import strategies as st

from smrt_diag.redact import scrub_error

PERSONAL = [
    "+1 (415) 555-2671",
    "(415) 555-2671",
    "+44 7700 900123",
    "+49 (0)30/1234567",
    "415-555-0199",
    "415.555.0199",
    "415-555-0199x12",
    "555-0199",
    "06.12.34.56.78",
    "06\xa012\xa034\xa056\xa078",
    "%2B14155550199",
    "%2B1%20415%20555%200199",
    "DE89370400440532013000",
    "DE89 3704 0044 0532 0130 00",
    "de89370400440532013000",
    "GB29 NWBK 6016 1331 9268 19",
    "FR14 2004 1010 0505 0001 3M02 606",
    "NL91ABNA0417164300",
    "NO9386011117947",
    "3782 822463 10005",
    "4242-4242-4242-4242",
    "4242+4242+4242+4242",
    "078 05 1120",
    "jane.doe@example.com",
    "o'brien@example.co.uk",
    "jane.doe%40example.com",
    "jane.doe%2540example.com",
    "jane.doe&#64;example.com",
    "jane.doe\\u0040example.com",
    "jane.doe @ example.com",
    "jane.doe [at] example [dot] com",
    "jane at example dot com",
    "jürgen@müller.de",
]


@pytest.mark.parametrize("value", PERSONAL)
def test_personal_data_goes_whole(value):
    assert scrub_error(f"sending to {value} failed with 502") == "sending to *** failed with 502"
    assert scrub_error(f"refused <{value}>.") == "refused <***>."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://a.example/users?email=jo%40b.com: 404", "https://a.example/users?email=***: 404"),
        ("PUT https://a.example/users/jo.roe@b.com", "PUT https://a.example/users/***"),
        ("https://a.example/sms/+14155550199/send", "https://a.example/sms/***/send"),
        ("(https://a.example/v1/d/9f8a7b6c5d4e/x)", "(https://a.example/v1/d/***/x)"),
        ("https://a.example/reset/qwertzuiopas", "https://a.example/reset/***"),
        ("https://a.example/x?t=abc&page=2#Zq7xW2pL", "https://a.example/x?t=***&page=2#***"),
        (r"https:\/\/a.example\/s\/Zq7xW2pL", r"https:\/\/a.example\/s\/***"),
        ("https://a.example/0b8f6c1e-52a4-4c7b-9d3e-7f1a2b3c4d5e", "https://a.example/***"),
        ("GET /files/Zq7xW2pL?name=Ann returned 500", "GET /files/***?name=*** returned 500"),
        ("no file in inbox/jo.roe@b.com", "no file in inbox/***"),
        ("body was to%3D4155550199", "body was to%3D***"),
        ("account 31926819, sort code 60-16-13", "account ***, sort code ***"),
        ("tel:4155550199 2026-03-01 09:30:00", "tel:*** 2026-03-01 09:30:00"),
    ],
)
def test_only_the_personal_part_goes(text, expected):
    assert scrub_error(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "POST https://api.example.com:8443/v1/payment_intents/42/confirm returned 402",
        "at run (http://localhost:5173/src/lib/sendMail.ts:12:3)",
        "(Background on this error at: https://sqlalche.me/e/20/e3q8)",
        "postgres://app@db.example.com:5432/shop refused",
        "2026-03-01 09:30:00.123456+00 503 from 192.168.100.200:5432",
        "550 5.1.1 refused on 01/03/2026 09:30",
        "job 12345678-1234-4234-9234-123456789012 took 1234.567891 ms",
        "commit ab12b02d0ae598e95dc970b747 of left-pad@1.3.0",
        "migration 1700000000000-AddUsers on orders_2026_03_01",
        "timed out at api.example.com after 30000 ms (attempt 3/5)",
        "Key (id)=(***) already exists in table accounts",
    ],
)
def test_what_helps_stays(text):
    assert scrub_error(text) == text


PIECES = [*PERSONAL, *"/?&=#.:@+( )-'", "https://h", "GET ", "card ", "12", "2026-03-01", "%20"]


@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_scrubbing_twice_changes_nothing(text):
    assert scrub_error(scrub_error(text)) == scrub_error(text)
