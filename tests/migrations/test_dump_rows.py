import pytest

from smrt_diag.migrations.folders import read_folder

DATA = """--
-- Data for Name: t; Type: TABLE DATA; Schema: public; Owner: app
--

COPY public.t (a) FROM stdin;
{}\\.

CREATE INDEX ON t (a);
"""


def read(tmp_path, content):
    (tmp_path / "dump.sql").write_bytes(content)
    (step,) = read_folder(tmp_path / "dump.sql", tmp_path, "postgres").steps
    return step.sql


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_dumps_rows_are_left_out_and_its_lines_keep_their_numbers(tmp_path, line_end):
    dump = DATA.format("it's\n\\\\.\ncafé\n") + DATA.format("") + DATA.format("x\n")
    content = dump.replace("\n", line_end).encode("latin-1")
    assert read(tmp_path, content) == DATA.format("\n\n\n") + DATA.format("") + DATA.format("\n")


def test_rows_that_are_cut_off_stay_for_the_error_to_be_told(tmp_path):
    cut = DATA.partition("{}")[0] + "1\n2\n"
    assert read(tmp_path, cut.encode()) == cut
