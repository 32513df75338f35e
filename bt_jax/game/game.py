"""The running study: who is in it, the lobby, and what each message does."""

import asyncio
import collections
import hashlib
import logging
import re
import secrets
import sqlite3
import time
import unicodedata

import numpy as np

from bt_jax.game import database, views
from bt_jax.game.database import Participant
from bt_jax.game.dealer import Dealer
from bt_jax.game.fitting import CrowdFit, Fitter
from bt_jax.game.messages import Answer, Hello, Message, Play, RefusedError, Step
from bt_jax.game.opening import OpenStudy
from bt_jax.game.player import Line, Player
from bt_jax.game.rounds import Round, Table
from bt_jax.game.store import Store

PAST_PLAYERS_OFFERED = 3
POLL_SECONDS = 0.5
_RETRY_SECONDS = 10
_COLOURS = ("Amber", "Azure", "Coral", "Indigo", "Ivory", "Jade", "Olive", "Ruby", "Sage", "Teal")
_ANIMALS = ("Badger", "Crane", "Finch", "Fox", "Heron", "Lynx", "Otter", "Owl", "Seal", "Wren")
_IDENTIFYING = re.compile(r"[0-9a-f]{16}|\w@\w+[\w-]*\.\w")  # A Prolific ID, or an email address.
_logger = logging.getLogger(__name__)


class Game:
    """All of the game's state. Only the event loop may touch it.

    Attributes:
        players: Everyone, by pseudonym.
        tables: What each condition's players share.
        fitted_at: When the degrees were last brought up to date.
    """

    def __init__(self, opened: OpenStudy, seed: int | None = None) -> None:
        self.opened, self.study, self.store = opened, opened.study, Store(opened.connection)
        self._rng, images = np.random.default_rng(seed), opened.images
        self.tables = {
            name: Table(
                self.study,
                condition,
                Dealer(images, self.study.words, self._rng, condition.selection),
                self.store,
                self.show,
                self._nickname,
            )
            for name, condition in self.study.conditions.items()
        }
        self.players: dict[str, Player] = {}
        self._by_token: dict[str, Player] = {}
        self._by_prolific_id: dict[str | None, Player] = {}
        self._sizes: collections.Counter[str] = collections.Counter()
        self._waiting: dict[str, list[Player]] = {name: [] for name in self.tables}
        self._lobby: dict[Player, str | None] = {}  # With the waiting player they were told of.
        self._erasures = 0
        self.fitted_at: str | None = None
        self._restore(opened.connection)

    async def recognize(self, hello: Hello) -> Player | None:
        """The player who has this token, or the same Prolific submission on another device."""
        if player := self._by_token.get(_digest(hello.token)):
            return player
        if not hello.prolific_pid:
            if self.study.require_prolific_id:
                raise RefusedError("needs_prolific")
            return None
        if not (player := self._by_prolific_id.get(hello.prolific_pid.lower())):
            return None
        # A Prolific ID is no secret, but a submission's SESSION_ID is.
        known, given = player.row.session_id, hello.session_id
        if not (known and given and secrets.compare_digest(known.encode(), given.encode())):
            raise RefusedError("id_in_use")
        await self.store.write(database.update(player.row, token_sha256=_digest(hello.token)))
        self._by_token.pop(player.row.token_sha256, None)
        player.row.token_sha256 = _digest(hello.token)
        self._by_token[player.row.token_sha256] = player
        return player

    async def enrol(self, hello: Hello, nickname: str) -> Player:
        """Stores a participant who has consented, in the condition that has the fewest."""
        if player := await self.recognize(hello):
            return player
        condition = min(self.tables, key=lambda name: (self._sizes[name], self._rng.random()))
        row = Participant(
            f"p{secrets.token_hex(6)}",
            _digest(hello.token),
            _public_name(nickname, hello),
            condition,
            self.study.known_language(hello.language),
            self.opened.version,
            database.now(),
            prolific_pid=hello.prolific_pid and hello.prolific_pid.lower(),
            study_id=hello.study_id,
            session_id=hello.session_id,
        )
        self._sizes[condition] += 1  # At once, for those who join during the write.
        try:
            await self.store.write(database.insertion(row))
        finally:
            self._sizes[condition] -= 1
        return self._add(row)

    async def connect(self, player: Player, line: Line) -> None:
        """Gives a player's game to this page, and takes it from any other."""
        async with player.lock:
            if player.line:
                player.line.close("other_tab")
            if player.absence:
                player.absence.cancel()
            player.line = line
            if player.round:
                player.round.hold(True)
            elif any(trial.round > player.row.rounds for trial in player.trials.values()):
                # The server was restarted in the middle of their round.
                player.round = Round(self._table(player), player)
                await self._advance(player.round)
            else:
                await self._enter_lobby(player)
            line.send(views.setup(self.study, player.row.language))
            self.show(player)

    def disconnect(self, player: Player, line: Line) -> None:
        """Keeps a player's place for a while, and then lets their opponent go on."""
        if player.line is line:
            player.line = None
            self._leave_lobby(player)
            loop = asyncio.get_running_loop()
            player.absence = loop.call_later(self.study.reconnect_seconds, _give_up_on, player)

    async def handle(self, player: Player, message: Message) -> None:
        """Obeys a message. One that comes twice, or too late, only gets the current view."""
        async with player.lock:
            played = player.round
            turn = played.turn if played else None
            if isinstance(message, Answer | Step):
                if played and turn and turn.id == message.turn:
                    if isinstance(message, Answer):
                        if turn.id not in player.trials:
                            await played.answer(turn, message.chosen)
                    elif message.type == "loaded":
                        played.start(turn)
                    elif turn.phase == "result":
                        await self._advance(played)
                if message.type == "answer" and (trial := player.trials.get(message.turn)):
                    player.send({"type": "ack", "turn": trial.id, "status": trial.status})
            elif isinstance(message, Play):
                if not played and player.row.tutorial_at and not player.row.completed_at:
                    self._play(player, message)
            elif message.type == "tutorial_done" and not player.row.tutorial_at:
                player.row.tutorial_at = database.now()
                self.store.queue(database.update(player.row, tutorial_at=player.row.tutorial_at))
                await self._enter_lobby(player)
            elif message.type in ("cancel", "continue") and not turn:
                await self._enter_lobby(player)
            self.show(player)

    def show(self, player: Player) -> None:
        """Sends a player the screen that they are on."""
        if not player.line:
            return
        row, played = player.row, player.round
        if played and played.turn:
            view = views.turn(played, played.turn, self.opened.pictures)
        elif played:
            view = views.summary(played, self.opened.pictures)
        elif row.completed_at:
            view = views.done(self.study, player)
        elif not row.tutorial_at:
            view = {"screen": "tutorial"}
        else:
            self._lobby[player] = self._live_name(player)
            view = {
                "screen": "lobby",
                "round": row.rounds + 1,
                "is_waiting": player in self._waiting[row.condition],
                "live": self._lobby[player],
                "past": [self._nickname(each) for each in player.offers],
            }
        is_plain = self._table(player).condition.mode == "plain"
        player.send(
            {"type": "view", "you": row.nickname, "code": row.id, "plain": is_plain, **view}
        )

    async def keep_house(self) -> None:
        """For ever: tells the lobby who is waiting, and drops those whom a researcher erased."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            for player in [p for p, told in self._lobby.items() if told != self._live_name(p)]:
                self.show(player)
            try:
                await self._drop_erased()
            except sqlite3.Error as error:
                _logger.error("Cannot read the database: %s", error)

    async def keep_fitting(self) -> None:
        """For ever: refits when there are new trials, and rests at least as long as that took."""
        adaptive = [n for n, each in self.study.conditions.items() if each.selection == "adaptive"]
        fitter = Fitter(self.opened.path, self.opened.images, self.study.words, adaptive)
        fitted = (0, 0)
        try:
            while True:
                started = time.monotonic()
                state = (
                    sum(int(t.dealer.trials.sum()) for t in self.tables.values()),
                    self._erasures,
                )
                try:
                    if state != fitted:
                        self._use(await fitter.fit())
                        fitted = state
                except (EOFError, OSError):
                    _logger.error("The fit of the live degrees failed. Play goes on.")
                    await fitter.stop()
                    await asyncio.sleep(_RETRY_SECONDS)
                await asyncio.sleep(max(POLL_SECONDS, min(time.monotonic() - started, 5)))
        finally:
            await fitter.stop()

    async def close(self) -> None:
        """Stops the clocks, so that a shutdown times nobody out, and finishes all writes."""
        for player in self.players.values():
            if player.round:
                player.round.abandon()
        await self.store.close()

    def _restore(self, connection: sqlite3.Connection) -> None:
        trials = collections.defaultdict(list)
        with connection:
            connection.execute("BEGIN")
            self._erasures = _count_erasures(connection)
            for row in database.read_participants(connection):
                self._add(row)
            for trial in database.read_trials(connection):
                player = self.players[trial.player]
                player.trials[trial.id] = trial
                player.seen.add(trial.image or "")
                trials[player.row.condition].append(trial)
        for condition, table in self.tables.items():
            table.dealer.restore(trials[condition])

    def _add(self, row: Participant) -> Player:
        player = self.players[row.id] = self._by_token[row.token_sha256] = Player(row)
        if row.prolific_pid:
            self._by_prolific_id[row.prolific_pid] = player
        self._sizes[row.condition] += 1
        return player

    async def _drop_erased(self) -> None:
        erasures = await self.store.read(_count_erasures)
        if erasures == self._erasures:
            return
        known = set(self.players)
        stored = await self.store.read(lambda c: {row.id for row in database.read_participants(c)})
        for player in [self.players.pop(each) for each in known - stored]:
            self._by_token.pop(player.row.token_sha256, None)
            self._by_prolific_id.pop(player.row.prolific_pid, None)
            self._sizes[player.row.condition] -= 1
            async with player.lock:
                self._leave_lobby(player)
                if player.line:
                    player.line.close("erased")
                    player.line = None
                if player.round:
                    player.round.abandon()
                for trial in player.trials.values():
                    self._table(player).dealer.forget(trial)
        self._erasures = erasures

    def _use(self, fits: dict[str, CrowdFit]) -> None:
        for name, table in self.tables.items():
            table.dealer.fit = fits.get(name) or CrowdFit.empty(*table.dealer.fit.scores.shape)
        self.fitted_at = database.now()

    def _play(self, player: Player, message: Play) -> None:
        table = self._table(player)
        self._leave_lobby(player)
        if message.opponent == "live" and table.condition.mode != "plain":
            other = self._live_opponent(player)
            if not other:
                self._waiting[player.row.condition].append(player)
                return
            self._leave_lobby(other)
            player.round, other.round = Round(table, player), Round(table, other)
            player.round.pair(other.round)
            other.round.advance()
            self.show(other)
        else:
            preferred = next(iter(player.offers[message.choice :]), None)
            player.round = Round(table, player, message.opponent == "past", preferred)
        player.round.advance()

    async def _advance(self, played: Round) -> None:
        played.advance()
        if not played.turn:
            played.player.row.rounds = played.number
            await self._save_progress(played.player)

    async def _enter_lobby(self, player: Player) -> None:
        self._leave_lobby(player)
        if self._has_finished(player) and not player.row.completed_at:
            await self._save_progress(player)
        player.round = None
        player.offers = self._table(player).dealer.past_players(player.seen, PAST_PLAYERS_OFFERED)

    async def _save_progress(self, player: Player) -> None:
        """Completion is on disk before the link that claims payment is shown."""
        row = player.row
        completed_at = database.now() if self._has_finished(player) else None
        await self.store.write(database.update(row, rounds=row.rounds, completed_at=completed_at))
        row.completed_at = completed_at

    def _has_finished(self, player: Player) -> bool:
        has_played_all = self.study.rounds is not None and player.row.rounds >= self.study.rounds
        return has_played_all or not self._table(player).dealer.unseen(player.seen).any()

    def _leave_lobby(self, player: Player) -> None:
        self._lobby.pop(player, None)
        if player in (waiting := self._waiting[player.row.condition]):
            waiting.remove(player)

    def _live_opponent(self, player: Player) -> Player | None:
        """The longest waiting player of the same condition who has an unseen image in common."""
        dealer = self._table(player).dealer
        for other in self._waiting[player.row.condition]:
            if other is not player and dealer.unseen(player.seen | other.seen).any():
                return other
        return None

    def _live_name(self, player: Player) -> str | None:
        other = self._live_opponent(player)
        return other.row.nickname if other else None

    def _table(self, player: Player) -> Table:
        return self.tables[player.row.condition]

    def _nickname(self, player: str) -> str | None:
        return self.players[player].row.nickname if player in self.players else None


def _public_name(nickname: str, hello: Hello) -> str:
    """A nickname that others may see. Paid participants paste their ID into any box."""
    printable = "".join(c for c in nickname if not unicodedata.category(c).startswith("C"))
    name = " ".join(printable.split())
    if name.lower() in ("", (hello.prolific_pid or "").lower()) or _IDENTIFYING.search(
        name.lower()
    ):
        return f"{secrets.choice(_COLOURS)} {secrets.choice(_ANIMALS)}"
    return name


def _give_up_on(player: Player) -> None:
    if player.round:
        player.round.hold(False)
        player.round.part()


def _count_erasures(connection: sqlite3.Connection) -> int:
    return int(database.scalar(connection, "SELECT count(*) FROM erasures"))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
