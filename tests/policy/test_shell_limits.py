"""The parser is fed a script in pieces, and only so many."""

from turngate_plugins.policy.shell import analyse


def test_characters_may_straddle_two_pieces():
    for shift in range(4):
        word = "a" * shift + "\U0001f600" * 1000
        script = analyse(f"echo '{word}'; ls")
        assert script.is_plain and script.commands == [("echo", word), ("ls",)]


def test_a_line_that_is_read_over_and_over_is_given_up():
    assert not analyse("cat <<E\n" + "a $b\n" * 6000 + "E").hidden
    assert not analyse("cat <<E\n" + "a $b " * 200 + "\nE").hidden
    assert analyse("cat <<E\n" + "a $b " * 6000 + "\nE").hidden
