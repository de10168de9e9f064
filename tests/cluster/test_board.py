import math

import pytest

from tests.servers import until
from warpcore.search.ranking import Hit
from warpcore_worker.board import Board, Claim, RedisBound
from warpcore_worker.connection import connect
from warpcore_worker.presence import live_workers, retire


@pytest.fixture
def client(redis_server):
    return connect(redis_server.url)


@pytest.fixture
def board(client):
    board = Board(client, "run")
    board.post("work", {0: "first", 1: "second"})
    return board


def test_a_shard_is_leased_to_one_worker_until_the_lease_runs_out(board):
    assert board.leased() == set()
    assert board.claim(1) == Claim(1, 1, b"second")
    assert (board.claim(1), board.leased()) == (None, {1})
    assert until(lambda: board.claim(1)) == Claim(1, 2, b"second")


def test_a_worker_goes_on_in_order_unless_another_search_is_up(board, client):
    (other := Board(client, "other")).post("work", dict.fromkeys((10, 9), "shard"))
    assert board.claim_next() is other.claim_next() is None
    board.remove()
    assert [other.claim_next().number, other.claim_next().number, other.claim_next()] == [9, 10, None]


def test_renewal_extends_a_lease(board, client):
    board.claim(0)
    first = client.zscore("warpcore:{run}:leases", "0")
    board.renew(0)
    assert client.zscore("warpcore:{run}:leases", "0") > first


def test_only_the_first_delivery_counts_and_nothing_revives_the_shard(board):
    board.claim(0)
    board.deliver(0, "early")
    board.deliver(0, "late")
    board.renew(0)
    assert [board.collect(0.01), board.collect(0.01)] == [b"early", None]
    assert (board.claim(0), board.leased()) == (None, set())


def test_the_bound_is_infinite_until_k_identities_have_finished(board):
    for hit in (Hit(0.3, 1, 7), Hit(0.2, 2, 7), Hit(0.2, 2, 7), Hit(0.9, 3, 7)):
        board.offer(hit.identity, hit.distance)
    assert [board.bound(1), board.bound(2)] == [0.2, math.inf]
    board.offer(8, 0.5)
    assert board.bound(2) == 0.5


def test_an_energy_crosses_redis_to_the_last_bit(board, client):
    RedisBound(board, 1).offer(1, 0.1 + 0.2)
    assert RedisBound(Board(client, "run"), 1).value() == 0.1 + 0.2
    assert RedisBound(Board(client, "another run"), 1).value() == math.inf


def test_everything_on_a_board_expires(board, client):
    board.offer(1, 0.5)
    board.deliver(0, "result")
    assert [client.ttl(key) > 0 for key in client.scan_iter()] == [True] * 5


def test_a_late_worker_leaves_nothing_on_a_removed_board(board, client):
    board.claim(0)
    board.remove()
    board.renew(0)
    board.offer(1, 0.5)
    board.deliver(0, "result")
    assert (board.claim(1), board.claim_next(), board.work(), board.leased()) == (None,) * 4
    assert client.keys() == []


def test_a_worker_counts_until_it_retires_or_falls_silent(client):
    assert [live_workers(client, name) for name in ("a", "b", "a")] == [1, 2, 2]
    retire(client, "a")
    assert live_workers(client) == 1
    until(lambda: live_workers(client) == 0)
