import pytest

from sgate.report.run.artifacts import escaped, unescaped
from sgate.report.terminal import inert

STEERING = (
    "\x1b]0;title\x07",
    "\x1b]52;c;ZWNobw==\x1b\\",
    "\x1b]8;;https://example.org\x1b\\",
    "\x1bP$q\x1b\\",
    "\x1b[2J\x1b[1;1H\x1b[?1049h\x1b[6n\x1b[>4;2m",
    "\x1bc\x1b7\x1bM\x1b(0\x1b#8",
    "\b\x07\x0e\x05\x0c\x7f\x9b\x9d\u202e",
)


@pytest.mark.parametrize("sequence", STEERING)
def test_a_sequence_goes_and_cannot_be_made_of_two_pieces(sequence):
    assert inert(f"a\t{sequence}é\n", colour=True) == "a\té\n"
    for cut in range(len(sequence)):
        assert (inert(sequence[:cut], colour=True) + inert(sequence[cut:], colour=True)).isprintable()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m.\n", "\x1b[1;31mred\x1b[0m.\n"),
        ("\x1b[8mhidden\n", "\x1b[8mhidden\x1b[0m\n"),
        ("failed\rpassed\r\n", "failed\npassed\n"),
        ("\x1b]0;unfinished\nerror\x07\n", "]0;unfinished\nerror\n"),
        ("\x1b\x1b[K[2J", "[2J"),
    ],
)
def test_colours_end_with_the_text_and_no_line_is_lost(text, shown):
    assert inert(text, colour=True) == shown
    assert "\x1b" not in inert(text, colour=False)


@pytest.mark.parametrize("path", ["a b/é", "a\\x41", "\\\n", "\udcff\x1b\u202e"])
def test_an_escaped_path_is_printable_and_names_the_same_file(path):
    assert escaped(path).isprintable()
    assert unescaped(escaped(path)) == path
