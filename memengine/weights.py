"""Every fitted number. `python -m benchmarks.fit` writes them; docs/benchmarks.md says from what data."""

# An entry's score is the weighted sum of its signals (recall/signals.py).
RANKING = {
    "keyword": 2.33,
    "vector": 1.36,
    "reply": 1.32,
    "nearby": 1.1,
    "surroundings": 1.76,
    "session": 3.6,
    "spread": 1.51,
    "period": 2.23,
    "speaker": 2.97,
    "substance": 1.32,
    "first_person": 0.72,
    "dated": 0.58,
}

# The chance that the summaries hold the answer (recall/coverage.py), and the default `coverage_threshold`.
COVERAGE = {
    "bias": 0.97,
    "shown": 1.36,
    "lost": -3.03,
    "lead": 0.13,
    "rankings_agree": 0.8,
    "wants_list": -0.57,
    "names_a_time": 2.56,
}
COVERAGE_THRESHOLD = 0.78

# The chance that the archive does (recall/presence.py). Below the threshold, a question is `not_found`.
PRESENCE = {
    "bias": -2.04,
    "similarity": 2.58,
    "together": 2.19,
    "never_said": -1.02,
    "unknown_name": -0.91,
    "strangers": -2.15,
}
PRESENCE_THRESHOLD = 0.17
