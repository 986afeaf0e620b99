"""Asks the limits package for too many hits through all nodes at once, and prints what each strategy admits."""
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from limits import RateLimitItem, RateLimitItemPerHour
from limits.storage import Storage, storage_from_string
from limits.strategies import STRATEGIES


def admitted(strategy: str, item: RateLimitItem, storage: Storage) -> int:
    limiter = STRATEGIES[strategy](storage)
    count = sum(limiter.hit(item, strategy) for _ in range(item.amount + 1))
    assert not limiter.test(item, strategy)
    assert limiter.get_window_stats(item, strategy)[1] == 0
    return count


def main(limit: str, *addrs: str) -> None:
    storages = [storage_from_string(f"redis://{addr}") for addr in addrs]
    for strategy in sorted(STRATEGIES):
        with ThreadPoolExecutor(len(addrs)) as callers:
            print(strategy, sum(callers.map(partial(admitted, strategy, RateLimitItemPerHour(int(limit))), storages)))


if __name__ == "__main__":
    main(*sys.argv[1:])
