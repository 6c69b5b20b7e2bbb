"""What stands in for the model in the demo: answers written for it, each agent's in order."""

from typing import Any

from sandbox.shop import CART, ERROR, MIGRATION, PRICE_TEST, SHIPPING, SHIPPING_ERROR

INVENTED = "FATAL: password authentication failed for user deploy"
_DIAGNOSIS = {
    "verdict": "real",
    "title": "the currency column has no default",
    "what_failed": "The migration `002_currency.sql` stopped, so the shop was not restarted.",
    "why": "It adds a `NOT NULL` column with no default to `orders`, which already has rows.",
    "what_to_do": "Give `currency` a default in the migration, and merge that.",
    "evidence": [
        {"file": "logs/1.log", "quote": ERROR},
        {"file": "repo/migrations/002_currency.sql", "quote": MIGRATION},
    ],
}
_FINDING = {
    "file": "shop/cart.py",
    "quote": "return total(items) * percent // 100",
    "severity": "high",
    "problem": "This is the discount, not the price after it: 10% off charges 10%.",
    "suggestion": "    return total(items) * (100 - percent) // 100",
}
_DOUBT = {
    "file": "shop/cart.py",
    "quote": "def discounted(items, percent):",
    "severity": "medium",
    "problem": "Nothing checks `percent`. A value over 100 would give a wrong price.",
}
_MEAN = CART + "\n\ndef mean_price(items):\n    return total(items) // {}\n"
_PRICE = "printf '%d.{}' $(($1 / 100)) $(($1 % 100))   \n"
_IN_EUROS = {
    "status": "done",
    "title": "Print prices in euros",
    "summary": "`price.sh` now prints euros with two decimals, and its test expects that.",
}

EDITS = [
    {"shop/cart.py": _MEAN.format("sum(item.quantity for item in items)")},
    {"shop/cart.py": _MEAN.format("max(1, sum(item.quantity for item in items))")},
    {"shop/price.sh": _PRICE.format("%d"), "test/price.sh": PRICE_TEST.format("10.05")},
    {"shop/price.sh": _PRICE.format("%02d")},
]
"""The files that go with the issue-worker's answers."""

ANSWERS: dict[str, list[dict[str, Any]]] = {
    "deploy-doctor": [
        {
            **_DIAGNOSIS,
            "why": "The database password is wrong.",
            "evidence": [{"file": "logs/1.log", "quote": INVENTED}],
        },
        {
            **_DIAGNOSIS,
            "suspect": 1,
            "evidence": [
                {"file": "logs/1.log", "quote": ERROR},
                {"file": "suspects/1.diff", "quote": MIGRATION},
            ],
        },
        {
            **_DIAGNOSIS,
            "what_to_do": "Backfill `currency` in a migration of its own, and merge that.",
        },
    ],
    "ci-doctor": [
        {
            "verdict": "real",
            "title": "the price of shipping is not in whole cents",
            "what_failed": "The cart's test of whole cents.",
            "why": "`SHIPPING_CENTS` holds dollars.",
            "what_to_do": "Set it to 499.",
            "evidence": [
                {"file": "changes.diff", "quote": SHIPPING},
                {"file": "logs/1.log", "quote": SHIPPING_ERROR},
            ],
        }
    ],
    "pr-reviewer": [
        {"summary": "Adds percentage discounts to the cart.", "findings": [_FINDING, _DOUBT]},
        {"summary": "The discount is now taken off the price.", "findings": [_DOUBT]},
    ],
    "mentions": [
        {
            "answer": "Not yet. `discounted` returns the discount, and no workflow has run on it.",
            "evidence": [{"file": "repo/shop/cart.py", "quote": _FINDING["quote"]}],
        },
        {
            "answer": "You are right. If the form allows nothing else, no wrong value gets here.",
            "evidence": [{"file": "repo/shop/cart.py", "quote": "a discount of 0 to 100 percent"}],
            "withdraw": True,
        },
    ],
    "issue-worker": [
        {
            "status": "done",
            "title": "Add a cart's mean price",
            "summary": "`mean_price` divides the total by the number of items.",
        },
        {
            "status": "done",
            "title": "Give an empty cart a mean price of 0",
            "summary": "An empty cart divided by zero.",
        },
        _IN_EUROS,
        _IN_EUROS,
    ],
    "health-digest": [
        {
            "status": "warn",
            "summary": "The shop is up, but its database's disk is filling.",
            "items": [
                {
                    "text": "Free some space on the database's disk this week.",
                    "file": "snapshot.txt",
                    "quote": "/var/lib/postgresql 91% full",
                }
            ],
        }
    ],
}
