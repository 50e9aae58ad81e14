"""How long to wait before retrying a request that a busy server rejected."""

from enginegate.model.exchange import Exchange
from enginegate.util.errors import CouldNotRun

LONGEST_WAIT_SECONDS = 300


def pause_after(exchange: Exchange, usual: float) -> float:
    """Return the seconds to wait: the server's `Retry-After` if it sent one, or else `usual`."""
    if exchange.retry_after is None:
        return usual
    if exchange.retry_after > LONGEST_WAIT_SECONDS:
        raise CouldNotRun(
            f"The server answered HTTP {exchange.status}, and asked us to wait for "
            f"{exchange.retry_after:,.0f} s."
        )
    return max(exchange.retry_after, 0.1)
