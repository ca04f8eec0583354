"""Every fitted number. `python -m benchmarks.fit` writes them; docs/benchmarks.md says from what data."""

# An entry's score is the weighted sum of its signals (recall/signals.py).
RANKING = {
    "keyword": 2.33,
    "vector": 1.36,
    "reply": 1.32,
    "nearby": 1.12,
    "surroundings": 1.74,
    "session": 3.6,
    "spread": 1.52,
    "period": 2.23,
    "speaker": 2.97,
    "substance": 1.33,
    "first_person": 0.72,
    "dated": 0.58,
}

# The chance that the summaries hold the answer (recall/coverage.py), and the default `coverage_threshold`.
COVERAGE = {
    "bias": 2.32,
    "shown": 0.54,
    "lost": -3.43,
    "asked_words_kept": 0.33,
    "lead": 0.46,
    "rankings_agree": 0.86,
    "wants_list": -0.75,
}
COVERAGE_THRESHOLD = 0.74

# The chance that the archive does (recall/presence.py). Below the threshold, a question is `not_found`.
PRESENCE = {
    "bias": -2.06,
    "similarity": 2.59,
    "together": 2.2,
    "never_said": -1.01,
    "unknown_name": -0.9,
    "strangers": -2.14,
}
PRESENCE_THRESHOLD = 0.16
