"""Encodes, parses and compares records for ever, in both Python and C."""

import difflib
import json
import random


def one_round():
    orders = [{"id": random.getrandbits(32), "items": list(range(20))} for _ in range(100)]
    lines = [str(order) for order in json.loads(json.dumps(orders, indent=1))]
    return list(difflib.unified_diff(lines, sorted(lines)))


while True:
    one_round()
