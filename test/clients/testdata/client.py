"""Uses redis-py in the way that the first argument names."""
import sys
import time

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import Sentinel


def expect(got: object, want: object) -> None:
    assert got == want, f"got {got!r}, want {want!r}"


def commands(addr: str, limiter_script: str) -> None:
    db = redis.Redis.from_url(f"redis://{addr}")
    expect(db.incr("hits"), 1)
    expect(db.incrbyfloat("share", 0.5), 0.5)
    expect(db.pipeline().incr("hits").incr("hits").expire("hits", 600, nx=True).execute(), [2, 3, True])
    expect(db.hincrby("calls", "/a", 4), 4)
    expect(db.hgetall("calls"), {b"/a": b"4"})
    expect(db.register_script(limiter_script)(keys=["rate"], args=[5]), [5, 60])
    expect(db.bitfield("narrow").incrby("u8", "#1", 300, overflow="SAT").execute(), [255])
    for _ in range(2):
        expect(db.execute_command("ONCE", "event-1", "INCR", "hits"), 4)
    expect(list(db.scan_iter("h*")), [b"hits"])
    expect(db.info()["role"], "master")
    # INFO tells of this node's own replica, which on a follower trails the leader's replies.
    deadline = time.monotonic() + 10
    while db.info("keyspace").get("db0", {}).get("keys") != 5 and time.monotonic() < deadline:
        time.sleep(0.01)
    expect(db.info("keyspace")["db0"]["keys"], 5)
    db.client_setname("meter")
    described = db.client_info()
    expect([described[field] for field in ("name", "id", "multi")], ["meter", db.client_id(), -1])
    expect("meter" in [client["name"] for client in db.client_list()], True)
    expect(db.role()[0], b"master")
    expect(db.config_get("databases"), {"databases": "16"})
    expect(db.command()["incr"]["arity"], 2)
    expect(db.sentinel_masters()["tally"]["is_master"], True)
    with db.lock("lock", timeout=60):
        expect(db.lock("lock").acquire(blocking=False), False)

    def add_ten(pipeline: redis.client.Pipeline) -> None:
        if pipeline.get("balance") is None:
            db.incr("balance")  # spoils the first attempt
        pipeline.multi()
        pipeline.incrby("balance", 10)

    expect(db.transaction(add_ten, "balance"), [11])


def increment(addr: str, key: str, settings: str) -> None:
    options = {
        "defaults": {},
        "retrying": {"retry": Retry(NoBackoff(), 1), "retry_on_error": [redis.ConnectionError]},
        "careful": {"retry": Retry(NoBackoff(), 0), "retry_on_error": [redis.ConnectionError]},
    }[settings]
    redis.Redis.from_url(f"redis://{addr}", **options).incr(key)


def failover(key: str, *addrs: str) -> None:
    """Prints each count, and ends once it has counted through a second node."""
    db = Sentinel([(host, int(port)) for host, port in (addr.split(":") for addr in addrs)]).master_for("tally")
    first = db.info("raft")["raft_name"]
    print(f"using {first}.")
    while True:
        try:
            name = db.info("raft")["raft_name"]
            print(db.incr(key))
            if name != first:
                return
        except redis.RedisError as error:
            print(error, file=sys.stderr)
        time.sleep(0.01)


def follow(addr: str) -> None:
    db = redis.Redis.from_url(f"redis://{addr}", decode_responses=True)
    db.execute_command("JOURNAL", "CREATE", "usage", "usage:")
    seen = "0"
    for amount in range(1, 4):
        db.incrby("usage:acme", amount)
        [(name, [(seen, record)])] = db.xread({"usage": seen}, count=10, block=10_000)
        expect((name, record["by"]), ("usage", str(amount)))
    expect(db.xread({"usage": seen}, block=1), [])
    expect(db.xlen("usage"), 3)
    expect(db.xrevrange("usage", count=1), [(seen, record)])


globals()[sys.argv[1]](*sys.argv[2:])
