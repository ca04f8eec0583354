from tests.support import assistant, user


def test_a_return_to_the_first_system_prompt_reaches_the_model(quick):
    for language in ("English", "French", "English"):
        quick.add(
            [{"role": "system", "content": f"Answer in {language}."}, user("Hello"), assistant("Hi")], session="s"
        )
    window = str(quick.context("s", max_tokens=1000))
    assert window.rindex("English") > window.index("French")
