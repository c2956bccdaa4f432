"""An invented shop, with every kind of key and with links that are known by construction."""

import numpy as np
import pandas as pd

PRIMARY_KEYS = {"lines": ["order_id", "line"]}
FOREIGN_KEYS = [
    ("customers", ["country_code"], "countries", ["country_code"]),
    ("customers", ["referred_by"], "customers", ["customer_id"]),
    ("orders", ["customer_id"], "customers", ["customer_id"]),
    ("lines", ["order_id"], "orders", ["order_id"]),
    ("lines", ["product_id"], "products", ["product_id"]),
]


def shop(n=300, seed=0):
    """Richer customers order more often and buy dearer products, and never before they joined."""
    rng = np.random.default_rng(seed)
    countries = pd.DataFrame({"country_code": ["NO", "PE", "KE"], "tax": [0.25, 0.18, 0.16]})
    products = pd.DataFrame({"product_id": np.arange(1, 251), "price": np.sort(rng.lognormal(3, 1, 250)).round(2)})
    wealth = rng.random(n)
    keys = np.array([f"C{key}" for key in rng.choice(10**7, n, replace=False)], object)
    customers = pd.DataFrame(
        {
            "customer_id": keys,
            "email": [f"u{seed}.{i}@example.org" for i in range(n)],
            "country_code": rng.choice(countries.country_code, n, p=[0.6, 0.3, 0.1]),
            "income": (20_000 + 80_000 * wealth).round(),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, n), "D"),
            "referred_by": np.where((np.arange(n) > 20) & (rng.random(n) < 0.3), keys[rng.integers(0, 20, n)], None),
        }
    )
    owner = np.repeat(np.arange(n), rng.poisson(0.5 + 4 * wealth))
    orders = pd.DataFrame(
        {
            "order_id": np.arange(1, len(owner) + 1),
            "customer_id": keys[owner],
            "placed": customers.joined.to_numpy()[owner] + pd.to_timedelta(rng.integers(0, 200, len(owner)), "D"),
        }
    )
    order = np.repeat(np.arange(len(owner)), 1 + rng.poisson(1, len(owner)))
    product = np.clip(250 * wealth[owner][order] + rng.normal(0, 25, len(order)), 0, 249).astype(int)
    lines = pd.DataFrame({"order_id": order + 1, "product_id": product + 1}).drop_duplicates(ignore_index=True)
    lines.insert(1, "line", lines.groupby("order_id").cumcount() + 1)
    lines["unit_price"] = products.price.to_numpy()[lines.product_id - 1]
    lines["units"] = 1 + rng.poisson(2, len(lines))
    return {"lines": lines, "orders": orders, "customers": customers, "products": products, "countries": countries}


def joined(tables):
    """One row for each line."""
    frame = tables["lines"].merge(tables["orders"]).merge(tables["customers"]).merge(tables["products"])
    return frame.drop(columns=["referred_by", "unit_price"])


def orphans(tables, keys=FOREIGN_KEYS):
    """Counted with plain sets."""
    count = 0
    for child, columns, parent, key in keys:
        known = set(tables[parent][key].itertuples(index=False, name=None))
        count += sum(row not in known for row in tables[child][columns].dropna().itertuples(index=False, name=None))
    return count
