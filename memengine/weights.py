"""Every fitted number. `python -m benchmarks.fit` writes them; docs/benchmarks.md says from what data."""

# An entry's score is the weighted sum of its signals (recall/signals.py).
RANKING = {
    "keyword": 1.5,
    "vector": 2.3,
    "phrase": 0.3,
    "reply": 1.4,
    "before": 0.9,
    "after": 0.1,
    "surroundings": 2.8,
    "session": 2.4,
    "period": 3.7,
    "speaker": 2.2,
    "substance": 1.5,
    "asks": -0.2,
    "first_person": 0.5,
    "answer_kind": 1.6,
    "dated": 0.5,
}

# The chance that the summaries hold the answer (recall/coverage.py), and the default `coverage_threshold`.
COVERAGE = {
    "bias": 2.02,
    "shown": 0.96,
    "lost": -2.94,
    "asked_words_kept": 0.48,
    "lead": 0.17,
    "rankings_agree": 0.73,
    "wants_list": -0.26,
}
COVERAGE_THRESHOLD = 0.76

# The chance that the archive does (recall/presence.py). Below the threshold, a question is `not_found`.
PRESENCE = {
    "bias": -2.28,
    "similarity": 0.9,
    "together": 1.38,
    "never_said": -0.71,
    "unknown_name": 0.26,
    "strangers": -2.71,
}
PRESENCE_THRESHOLD = 0.16
