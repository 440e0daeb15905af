from vinoteca.cli.quality.tune import how_to_apply


def test_a_winner_that_the_config_file_only_partly_decides_names_both_steps():
    tuning = {"winner": {"nireq": 2, "max_batch_size": 8}, "for_config_file": {"nireq": 2}}
    output = how_to_apply(tuning)
    assert 'config file: {"nireq": 2}' in output and "Then press Apply" in output
