"""The random middle of a seed. Only moves that could do something are drawn."""

from collections import defaultdict
from datetime import timedelta

import workflows
from tests.validity.family import ON_END, ROOT
from tests.validity.graphs import AMOUNTS
from tests.validity.snapshot import REPAIRABLE


class RandomMoves:
    def __init__(self, world, people):
        self.world = world
        self.people = people
        self.rng = world.rng
        # How often the worker finishes all its work between one move and the next.
        self.promptness = self.rng.choice([0.9, 0.6, 0.3])
        # Each seed favours some moves, since faults often need the same move more than once.
        self.biases = defaultdict(lambda: self.rng.choice([0.5, 1, 1, 3]))

    def play(self):
        for _ in range(self.rng.randint(8, 26)):
            self._let_the_worker_work()
            moves = self._possible_moves()
            if not moves:
                return
            weights = [weight * self.biases[move] for move, weight in moves.items()]
            [move] = self.rng.choices(list(moves), weights)
            move()

    def _let_the_worker_work(self):
        """It may stop after a claim or after a call, so that the next move lands there."""
        world = self.world
        if self.rng.random() < self.promptness:
            world.work_until_idle()
            return
        for _ in range(self.rng.choice([0, 1, 1, 1, 2, 2, 3, 4])):
            if world.uncalled and self.rng.random() < 0.85:
                world.call()
            elif not world.plan() and world.deliver_messages():
                world.plan()

    def _possible_moves(self):
        """Each move, and its weight."""
        world = self.world
        snapshot = world.snapshot
        moves = {}
        if self.people.failures() and snapshot.root.status not in ("rejected", "cancelled"):
            moves |= {self.retry: 8, self.set_result: 4}
        if snapshot.root.ended_at:
            if snapshot.root.status not in REPAIRABLE:
                return {}
            return moves | ({self.edit: 1} if world.subject else {})
        moves |= {self.pass_time: 1.5, self.cancel: 0.12, self.repair_any_node: 0.2}
        if world.subject:
            moves[self.edit] = 2.5
        if world.amount != snapshot.copy:
            moves[self.restore] = 4 if snapshot.blocked else 0.7
        if world.uncalled or world.unreported:
            moves |= {self.kill_worker: 3, self.cancel: 0.4, world.work_until_idle: 2}
        if world.uncalled:
            moves[self.kill_worker_in_a_call] = 4
        if snapshot.open_waits("approval"):
            moves |= {self.approve: 12, self.reject: 0.7}
        if snapshot.open_waits("task"):
            moves[self.complete] = 10
        if self.people.outdated_steps():
            moves[self.vouch] = 8
        if self._returnable_requests():
            moves[self.send_back] = 4
        if self.people.sent_back():
            moves[self.resubmit] = 14
        if snapshot.open_waits("event"):
            moves |= {self.send_event: 4, self.send_error: 2, self.end_a_wait_by_hand: 1}
            moves[self.pass_time] = 3
        if snapshot.open_waits("timer"):
            moves[self.pass_time] = 6
        if self.people.steps_in_doubt():
            moves[self.say_whether_it_happened] = 8
        return moves

    def approve(self):
        self.people.vote(workflows.approve, *self._any_wait("approval"))

    def reject(self):
        self.people.vote(workflows.reject, *self._any_wait("approval"))

    def send_back(self):
        self.people.send_back(*self.rng.choice(self._returnable_requests()))

    def complete(self):
        self.people.complete(*self._any_wait("task"))

    def vouch(self):
        self.people.vouch(self.rng.choice(self.people.outdated_steps()))

    def resubmit(self):
        run_path = self.rng.choice(self.people.sent_back())
        values = None
        if run_path == ROOT and self.rng.random() < 0.7:
            values = {"amount": self.rng.choice(AMOUNTS)}
        self.people.resubmit(run_path, values)

    def send_event(self):
        self.people.send_event(*self._any_wait("event"))

    def send_error(self):
        self.people.send_event(*self._any_wait("event"), error="an error")

    def edit(self):
        others = [amount for amount in AMOUNTS if amount != self.world.amount]
        self.people.edit(self.rng.choice(others), signal=self.rng.random() < 0.6)

    def restore(self):
        self.people.edit(self.world.snapshot.copy, signal=self.rng.random() < 0.6)

    def cancel(self):
        self.people.cancel(self.rng.choice(list(self.world.snapshot.by_path)))

    def retry(self):
        self.people.retry(self.rng.choice(self.people.failures()))

    def set_result(self):
        failures = self.people.failures()
        settable = [record for record in failures if self._takes_a_result(record)]
        self.people.set_result(self.rng.choice(settable or failures))

    def end_a_wait_by_hand(self):
        path, _ = self._any_wait("event")
        for record in list(self.world.snapshot.records(path[:-1])):
            if record.path == path:
                self.people.set_result(record)

    def repair_any_node(self):
        """This is usually refused. If it is accepted, it must be honoured like any other."""
        repair = self.rng.choice([self.people.retry, self.people.set_result])
        repair(self.rng.choice(list(self.world.snapshot.all_records())))

    def say_whether_it_happened(self):
        self.people.say_whether_it_happened(self.rng.choice(self.people.steps_in_doubt()))

    def pass_time(self):
        minutes = self.rng.choice([2, 70, 200, 200])
        self.world.log.append(f"{minutes} minutes pass")
        self.world.worker.pass_time(timedelta(minutes=minutes))

    def kill_worker(self):
        self.world.kill_worker()
        self._perhaps_interfere()

    def kill_worker_in_a_call(self):
        self.world.handlers.dies = True
        self.world.call()
        self.world.handlers.dies = False
        self.kill_worker()

    def _perhaps_interfere(self):
        """A death matters most when the run changes course before the step is taken over."""
        draw = self.rng.random()
        if draw < 0.12:
            self.cancel()
        elif draw < 0.3 and self.world.subject:
            self.edit()

    def _takes_a_result(self, record):
        if record.name == ON_END:
            return True
        return self.world.family.node(record.path)["type"] in ("step", "event")

    def _any_wait(self, kind):
        return self.rng.choice(self.world.snapshot.open_waits(kind))

    def _returnable_requests(self):
        return [
            (path, wait)
            for path, wait in self.world.snapshot.open_waits("approval")
            if self.world.family.node(path).keys() & {"allow_send_back", "send_back_to"}
        ]
