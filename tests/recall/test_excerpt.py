from memengine.recall.excerpt import excerpt
from memengine.text.terms import terms


def test_a_name_of_two_common_words_is_found_deep_in_a_long_message():
    filler = "The oasis team met. The ingest job ran. " * 300
    name = terms("Oasis Ingest")
    shown = excerpt(
        f"{filler}Oasis Ingest has key KC77001. {filler}", [*name, " ".join(name)], None, lambda text: len(text) < 60
    )
    assert "Oasis Ingest has key KC77001." in shown
