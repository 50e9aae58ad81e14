"""Fields that older runs lack, worked out from what they do have."""

from typing import Any


def item(data: Any) -> Any:
    if isinstance(data, dict) and "has_rows" not in data:
        return data | {"has_rows": data.get("check") == "accuracy"}
    return data


def row(data: Any) -> Any:
    """Derive `timed_out` and `connection_lost` from the error text of older or exported rows."""
    if isinstance(data, dict) and "timed_out" not in data and (error := data.get("error")):
        beginnings = {"timed_out": "no whole reply", "connection_lost": "the connection"}
        return data | {name: str(error).startswith(words) for name, words in beginnings.items()}
    return data
