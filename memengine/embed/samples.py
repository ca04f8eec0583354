"""Texts of the kinds that a memory holds, for preparing a faster form of a model and for checking it."""

CALIBRATION = [
    "ok",
    "No.",
    "Great, see you then!",
    "Why not?",
    "Sorry, my mistake.",
    "42",
    "Priya: Morning! Did the glaze samples come back from the kiln, or are we still waiting on Tomas?",
    "We decided to keep Postgres 16 and drop the Redis cache, because invalidation kept breaking on deploys.",
    "Traceback (most recent call last):\n  File \"app/jobs.py\", line 88, in run\nKeyError: 'tenant_id'",
    '{"order": "A-20931", "items": [{"sku": "LMP-4", "qty": 2}], "total": 118.5, "paid": true}',
    "lol yeah i cant make it tmrw, my sister's flight lands at 7 and someone has to pick her up",
    "What did the landlord say about the boiler last winter?",
    "Simmer the lentils for twenty minutes, then stir in the spinach. Season with lemon, not salt: the stock has "
    "enough. It keeps for three days in the fridge, and is better on the second, when the cumin has come through.",
    "Die Besprechung wurde auf Donnerstag verschoben. La réunion est reportée. 会议改到星期四下午。",
    "## Next steps\n1. Renew the certificate before 2031-05-04\n2. Run `make release`\n3. Email support@example.org",
]

CHECK = [
    "Thanks, that worked.",
    "Where did we park the car?",
    "Noor: I signed up for a beginners' sailing course in June, although I have never liked deep water.",
    "The invoice for £4,250 was sent twice, so accounts will refund one payment by the end of the month.",
    "def total(rows):\n    return sum(row.amount for row in rows if not row.void)",
    "npm ERR! code ERESOLVE unable to resolve dependency tree, found react@19.0.0",
    "My daughter is allergic to cashews, so please leave them out of every recipe that you suggest.",
    "Glaciers move because ice deforms under its own weight. Where meltwater reaches the bed, they also slide, "
    "sometimes by several metres in a day, and the rock that they drag along carves the valley into a trough.",
    "¿A qué hora sale el último tren a Valencia?",
    "ticket 5512 reopened: customer still sees the old address on the label",
    "Actually, make it half past ten.",
    "I can move your reservation to the 14th. The fare difference is $62. Shall I go ahead?",
]
