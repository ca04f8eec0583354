"""The weights of the linear models."""

RANKING = {
    "keyword": 3.0,
    "vector": 3.0,
    "reply": 2.0,
    "before": 1.0,
    "after": 1.0,
    "surroundings": 2.0,
    "session": 1.5,
    "speaker": 2.0,
    "period": 2.5,
    "substance": 1.5,
    "asks": -0.3,
}
COVERAGE = {
    "bias": -2.0,
    "kept": 3.0,
    "lead": 5.0,
    "unshown": -4.0,
    "similarity": 2.0,
    "answer_kind_missing": -3.0,
}
PRESENCE = {"bias": -2.8, "similarity": 10.0, "together": 4.0, "never_said": -0.5}
