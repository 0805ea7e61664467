"""Uses the node that the PG variables name, which has stream `trades` and query `highs`."""

import threading
from datetime import UTC, date, datetime, time
from decimal import Decimal

import psycopg

VALUES = [
    True,
    -7,
    2**62,
    0.25,
    "'); DROP TABLE trades; -- \\é $1",
    b"\x00\xff",
    date(1969, 12, 31),
    time(23, 59, 59, 999000),
    datetime(2024, 6, 1, 9, 15, 0, 1),
    datetime(2024, 6, 1, 9, 15, tzinfo=UTC),
    Decimal("-12345678901234567890.05"),
    None,
]

with psycopg.connect() as node:
    names = node.execute("SELECT table_name FROM information_schema.tables ORDER BY 1")
    assert names.fetchall() == [("highs",), ("trades",)]

    for binary in (False, True):
        echoed = node.execute("SELECT " + ", ".join(["%s"] * len(VALUES)), VALUES, binary=binary)
        row = echoed.fetchone()
        assert row == tuple(VALUES), row

    above = "SELECT symbol, high FROM highs WHERE high > %s ORDER BY symbol LIMIT %s"
    for price, count in [(0, 2), (5, 1), (20, 0)]:
        assert len(node.execute(above, [price, 10], prepare=True).fetchall()) == count

    try:
        node.execute("SELECT prize FROM trades WHERE symbol = %s", ["ACME"])
        raise AssertionError("an unknown column was taken")
    except psycopg.ProgrammingError as error:
        assert "prize" in str(error)
    node.rollback()

    # Each rollback has it deallocate what it has prepared.
    for _ in range(1100):
        node.execute("SHOW server_version", prepare=True)
        node.rollback()
    assert node.execute("SELECT %s::text", [-5]).fetchone() == ("-5",)

    changes = node.cursor().stream("SUBSCRIBE highs AFTER 3")
    assert next(changes) == ("+U", "ACME", Decimal("11.00"), 4)
    with psycopg.connect(autocommit=True) as other:
        other.execute("INSERT INTO trades VALUES (%s, %s)", ["CRUX", Decimal("1.25")])
    assert next(changes) == ("+I", "CRUX", Decimal("1.25"), 5)

    threading.Thread(target=node.cancel).start()
    try:
        raise AssertionError(next(changes))
    except psycopg.errors.QueryCanceled:
        node.rollback()
    assert node.execute("SELECT COUNT(*) FROM trades").fetchone() == (4,)
