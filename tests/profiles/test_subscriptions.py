"""The real server, with a real WebSocket client."""

import asyncio
import json
from contextlib import contextmanager

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from lakewright.profiles.api import limits
from lakewright.profiles.api.errors import RequestError
from lakewright.profiles.server.schema import BACKLOG, Subscriber
from tests.profiles.sites import KEY, READ_KEY


class Socket:
    def __init__(self, connection):
        self.connection = connection

    def send(self, kind, payload=None, **more):
        self.connection.send(json.dumps({"type": kind, "payload": payload, **more}))

    def receive(self):
        return json.loads(self.connection.recv(timeout=30))

    def drain(self):
        """Return what has come so far. Messages are handled in order, so a pong follows all of it."""
        self.send("ping")
        return list(iter(self.receive, {"type": "pong"}))

    def closing_code(self):
        with pytest.raises(ConnectionClosed) as closed:
            self.receive()
        return closed.value.rcvd.code


@contextmanager
def opened(client, **headers):
    url = f"ws://127.0.0.1:{client.base_url.port}/graphql"
    with connect(
        url, subprotocols=["graphql-transport-ws"], additional_headers=headers, proxy=None
    ) as connection:
        yield Socket(connection)


@pytest.fixture
def socket(client):
    with opened(client) as own:
        own.send("connection_init", {"x-api-key": KEY})
        assert own.receive() == {"type": "connection_ack"}
        yield own


def mutate(client, field, given):
    return client.post(
        "/graphql", json={"query": f"mutation {{ {field}(input: {{{given}}}) {{ Name }} }}"}
    ).json()


def test_each_mutation_reaches_its_own_subscription(client, socket):
    fields = [f"{verb}{kind}" for kind in ("Profile", "Skill") for verb in ("create", "update", "delete")]
    for field in fields:
        query = f"subscription {{ event: on{field[0].upper()}{field[1:]} {{ ID Name }} }}"
        socket.send("subscribe", {"query": query}, id=field)
    assert socket.drain() == []
    for field in fields:
        key = 'ProfileID: "x"' if "Profile" in field else 'ProfileID: "00089-00", ID: "x"'
        mutate(client, field, key if "delete" in field else f'{key}, Name: "n"')
        event = {"data": {"event": {"ID": "x", "Name": "n"}}}
        assert socket.receive() == {"type": "next", "id": field, "payload": event}


def test_arguments_filter_and_a_refused_mutation_tells_nobody(client, socket):
    query = 'subscription { onCreateSkill(ProfileID: "00090-00", Name: "wanted") { ID } }'
    socket.send("subscribe", {"query": query}, id="1")
    socket.drain()
    mutate(client, "createSkill", 'ProfileID: "00089-00", ID: "a", Name: "wanted"')
    mutate(client, "createSkill", 'ProfileID: "00090-00", ID: "b", Name: "other"')
    assert mutate(client, "createSkill", 'ProfileID: "00090-00", ID: "b", Name: "wanted"')["errors"]
    mutate(client, "createSkill", 'ProfileID: "00090-00", ID: "c", SkillName: "wanted"')
    assert socket.receive()["payload"] == {"data": {"onCreateSkill": {"ID": "c"}}}


def test_the_key_may_be_a_header_and_queries_work_too(client):
    with opened(client, **{"x-api-key": KEY}) as socket:
        socket.send("connection_init")
        socket.receive()
        socket.send("subscribe", {"query": '{ getProfile(ProfileID: "00089-00") { Name } }'}, id="1")
        assert socket.receive()["payload"] == {"data": {"getProfile": {"Name": "Role 89"}}}


def test_without_the_key_the_connection_is_closed(client):
    for payload in (None, {"x-api-key": "wrong"}, {"x-api-key": [KEY]}):
        with opened(client) as socket:
            socket.send("connection_init", payload)
            assert socket.closing_code() == 4403
    with opened(client) as socket:
        socket.send("subscribe", {"query": "subscription { onCreateProfile { Name } }"}, id="1")
        assert socket.closing_code() == 4401


def test_what_is_no_message_closes_the_connection_quietly(client, caplog):
    for message in ("{", "[]", b"\x00", '{"type": "subscribe", "id": "1"}', '{"type": "complete", "id": []}'):
        with opened(client, **{"x-api-key": KEY}) as socket:
            socket.send("connection_init")
            socket.receive()
            socket.connection.send(message)
            assert socket.closing_code() == 4400
    assert caplog.text == ""


def test_the_limits_hold_on_a_websocket_too(socket):
    socket.send("subscribe", {"query": "subscription " + "{ a " * 21 + "}" * 21}, id="deep")
    for number in range(limits.SUBSCRIPTIONS + 1):
        socket.send("subscribe", {"query": "subscription { onCreateProfile { Name } }"}, id=str(number))
    assert [(each["type"], each["id"]) for each in socket.drain()] == [("error", "deep"), ("error", "100")]
    socket.connection.send(" " * (limits.BODY_BYTES + 1))
    assert socket.closing_code() == 1009


def test_a_subscriber_that_left_is_forgotten(client, socket, monkeypatch):
    offers = []
    monkeypatch.setattr(Subscriber, "offer", lambda *offer: offers.append(offer))
    for name in ("stays", "leaves", "leaves at once"):
        socket.send("subscribe", {"query": "subscription { onCreateProfile { Name } }"}, id=name)
    socket.send("complete", id="leaves at once")
    socket.drain()
    socket.send("complete", id="leaves")
    socket.drain()
    mutate(client, "createProfile", 'ProfileID: "x", Name: "n"')
    assert len(offers) == 1


def test_a_subscriber_that_falls_behind_is_told_so():
    async def fall_behind():
        subscriber = Subscriber(set(), ["createProfile"], {})
        for number in range(BACKLOG + 5):
            subscriber.offer("createProfile", {"ID": number})
        assert [(await anext(subscriber))["ID"] for _ in range(BACKLOG)] == list(range(BACKLOG))
        with pytest.raises(RequestError, match="behind"):
            await anext(subscriber)

    asyncio.run(fall_behind())


def test_the_read_only_key_may_query_and_subscribe_but_edit_by_no_transport(client, site):
    delete = {"query": 'mutation { deleteProfile(input: {ProfileID: "00089-00"}) { Name } }'}
    before, headers = site.items(marks=True), {"x-api-key": READ_KEY}
    listing = client.post("/graphql", json={"query": "{ listProfiles { items { Name } } }"}, headers=headers)
    assert len(listing.json()["data"]["listProfiles"]["items"]) == 3
    assert (
        client.post("/graphql", json=delete, headers=headers).json()["errors"][0]["errorType"]
        == "Unauthorized"
    )
    with opened(client) as reader:
        reader.send("connection_init", headers)
        reader.receive()
        reader.send("subscribe", {"query": "subscription { onCreateProfile { Name } }"}, id="1")
        reader.send("subscribe", delete, id="2")
        assert "may only read" in json.dumps(reader.receive())
        assert site.items(marks=True) == before
        reader.drain()
        mutate(client, "createProfile", 'ProfileID: "p", Name: "Heard"')
        heard = next(each for each in iter(reader.receive, None) if each["id"] == "1")
    assert heard["payload"] == {"data": {"onCreateProfile": {"Name": "Heard"}}}
