import re

from trainer import demo


def test_demo_grants_only_the_live_enrolled_person_in_each_modality(capsys):
    demo.main()
    output = capsys.readouterr().out
    assert re.findall(r"granted Person 1: (\w+)", output) == ["iris", "ear"]
    assert output.count("denied") == 4
    assert output.count("UNLOCKED") == 2
