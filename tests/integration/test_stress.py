import pytest

from tests.kit.stress import chaos, soak


def test_random_kills_and_outages_lose_and_double_nothing(new_node, archive, tmp_path):
    outcome = chaos(new_node(archive.peer, warm=True), archive, tmp_path, kills=6)
    assert outcome["series"] > 3
    assert (outcome["lost"], outcome["duplicated"], outcome["set aside, then retried"]) == (0, 0, 0)


@pytest.mark.thorough
def test_eight_senders_at_once_are_all_served(new_node, archive):
    outcome = soak(new_node(archive.peer).start(), archive, count=32)
    assert (outcome["series"], outcome["lost"], outcome["duplicated"]) == (32, 0, 0)
    assert outcome["open files"][-1] <= outcome["open files"][0] + 12
