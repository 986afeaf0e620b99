"""Counts through redis-py's Sentinel client until SIGTERM, printing each reply and who gave it."""

import os
import signal
import sys
import threading

import redis
import redis.sentinel


def main(key: str, ports: list[str]) -> None:
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    settings = {"password": os.environ["REDISCLI_AUTH"], "socket_timeout": 4}
    sentinel = redis.sentinel.Sentinel([("127.0.0.1", int(port)) for port in ports], sentinel_kwargs=settings, **settings)
    client = sentinel.master_for("tally")
    sent = 0
    while not stop.is_set():
        sent += 1
        while True:
            try:
                count = client.execute_command("ONCE", f"{key}/{sent}", "INCR", key)
                node = client.info("raft")["raft_name"]
                break
            except redis.RedisError as error:
                print(f"resending after {error!r}", file=sys.stderr, flush=True)
                stop.wait(0.05)
        if count != sent:
            sys.exit(f"event {sent} got the reply {count}")
        print(f"counted through {node}", flush=True)


main(sys.argv[1], sys.argv[2:])
