# SPDX-License-Identifier: GPL-2.0-only
"""blip diff on a busy machine: seeded captures with the noise that recordings there have."""

import dataclasses
import itertools
import random

import pytest

from harness import deep
from harness.forge import JIT_BASE, KERNEL_BASE, MS, NOT_SAMPLED, Forge

PERIOD_NS = 250_000
SYSCALL = "entry_SYSCALL_64 do_syscall_64"
FAULT = "asm_exc_page_fault do_user_addr_fault"
SLEEP = f"{SYSCALL} do_nanosleep schedule __schedule finish_task_switch"
PREEMPTED = "asm_sysvec_apic_timer_interrupt irqentry_exit schedule __schedule finish_task_switch"
SOFTIRQ = "asm_common_interrupt __irq_exit_rcu handle_softirqs"
# Where the time goes that a busy machine takes from a program.
INTRUSIONS = {PREEMPTED: 0.6, "asm_sysvec_reschedule_ipi irqentry_exit": 0.15, SOFTIRQ: 0.15,
              f"{SOFTIRQ} bio_endio _raw_spin_unlock_irqrestore": 0.07,
              f"{SOFTIRQ} bio_endio": 0.03}
# Milliseconds for a run, by the user function and the kernel's stack above it.
PROGRAM = {("heavy", ""): 135, ("light", ""): 45,
           **{("light", f"{FAULT} paging{i}"): 0.5 for i in range(12)}}
LOADS = [0.005, 0.005, 0.01, 0.03, 0.11, 0.2]


class Capture(Forge):
    """Unlike in a plain Forge, the program's functions are in user space."""

    def __init__(self, stacks=False, sees="all"):
        super().__init__(call_graph=int(stacks),
                         blind_spots={"all": 0, "user": 2, "no names": 4}[sees])
        self.stacks, self.sees, self.functions = stacks, sees, {}

    def user_address(self, function):
        if function not in self.functions:
            self.functions[function] = JIT_BASE + 0x100 * len(self.functions)
            self.jit(function, self.functions[function])
        return self.functions[function] + 8

    def spend(self, ms, function, kernel=""):
        if not (count := round(ms * MS / PERIOD_NS)):
            return self
        fields = {"ip": self.user_address(function), "mode": 0, "has_stack": self.stacks}
        if kernel and self.sees == "all":
            *callers, leaf = map(self.address, kernel.split())
            if self.stacks:
                fields.update(kernel_chain=callers[::-1], user_chain=[fields["ip"]])
            fields.update(ip=leaf, mode=1)
        elif kernel:
            fields.update(ip=KERNEL_BASE, mode=NOT_SAMPLED if self.sees == "user" else 1)
        return self.samples(count, weight=PERIOD_NS, step_ns=1000, **fields)

    def counted(self, ms, waits=1, preemptions=0, faults=100):
        return self.fact("usage", cpu_ns=ms * MS, waits=waits, preemptions=preemptions,
                         faults=faults)


@dataclasses.dataclass
class Setting:
    runs: int = 5
    stacks: bool = False
    sees: str = "all"
    counts: bool = True
    drift: float = 0.015  # between captures
    spread: float = 0.008  # between the runs of one


def record(path, rng, setting, load, program=PROGRAM, waits=1):
    capture = Capture(setting.stacks, setting.sees)
    speed, all_ms, taken_ms = rng.lognormvariate(0, setting.drift), 0, 0
    for run in range(1, setting.runs + 1):
        pace = speed * rng.lognormvariate(0, setting.spread)
        times = {where: ms * pace * (1 + load * (1.1 if where[1] else 0.35))
                 for where, ms in program.items()}
        taken = sum(times.values()) * load * rng.uniform(0.8, 1.2)
        times.update({("heavy", stack): taken * share for stack, share in INTRUSIONS.items()})
        # The clock sets the number of samples, and chance where each lands.
        count = round(sum(times.values()) * MS / PERIOD_NS)
        drawn = rng.choices(list(times), list(times.values()), k=count)
        capture.add("run", number=run)
        for where in times:
            capture.spend(drawn.count(where) * PERIOD_NS / MS, *where)
        capture.wait(1)
        all_ms, taken_ms = all_ms + sum(times.values()), taken_ms + taken
    if setting.counts:
        capture.counted(all_ms, waits * setting.runs, preemptions=70 * taken_ms)
    return capture.write(path)


def pool(host, name, setting, loads, **changes):
    rng = random.Random(name)
    return [record(host.dir / f"{name}{i}", rng, setting, load, **changes)
            for i, load in enumerate(loads)]


def compare(host, before, after, *args, limit=10):
    """Whether --fail-above failed, and the verdicts that are not noise."""
    result = host.blip("diff", before, after, "--format=json", "--fail-above", limit, *args,
                       status=None)
    assert bool(result.status) == ("(--fail-above)" in result.stderr)
    diff = result.json()
    changes = [(key, diff[key]) for key in ("whole", "kernel") if key in diff]
    for row in diff["rows"]:
        changes += [(row["name"], row), (f"total {row['name']}", row.get("total"))]
    return bool(result.status), {name: change["verdict"] for name, change in changes
                                 if change and change["significant"]}


SETTINGS = {
    "five runs": Setting(),
    "two runs": Setting(runs=2),
    "one run": Setting(runs=1),
    "stacks": Setting(stacks=True),
    "no counts": Setting(counts=False),
    "user mode only": Setting(sees="user"),
    "no kernel names": Setting(sees="no names"),
    "bound by a shared cache": Setting(drift=0.15, spread=0.08),
}


@pytest.mark.full
@pytest.mark.parametrize("rounds", [2, deep(6)])
@pytest.mark.parametrize("setting", SETTINGS)
def test_false_alarms_stay_within_the_level(host, setting, rounds):
    captures = pool(host, "same", SETTINGS[setting], LOADS * rounds)
    results = [compare(host, *pair) for pair in itertools.combinations(captures, 2)]
    failed, marked = (sum(map(bool, column)) for column in zip(*results))
    print(f"{setting}: of {len(results)} pairs, {failed} fail and {marked} have a mark")
    assert max(failed, marked) <= 0.05 * len(results)


@pytest.mark.parametrize("count", [8, deep(20)])
@pytest.mark.parametrize("load", [0.01, 0.11])
@pytest.mark.parametrize("percent, limit, least", [(10, 5, 0.85), (20, 10, 0.98)])
def test_a_slower_function_is_found_under_load(host, percent, limit, least, load, count):
    slower = {**PROGRAM, ("heavy", ""): 135 * (1 + percent / 100)}
    results = [compare(host, *pair, limit=limit) for pair in itertools.product(
        pool(host, "old", Setting(), [load] * count),
        pool(host, "new", Setting(), [load] * count, program=slower))]
    found = sum(failed and marks.get("heavy") == "increase" for failed, marks in results)
    print(f"{percent}% at a load of {load}: found in {found} of {len(results)} pairs")
    assert found >= least * len(results)


MORE_FAULTS = {where: ms * (3 if where[1] else 1) for where, ms in PROGRAM.items()}
MORE_CALLS = {**PROGRAM, ("light", SYSCALL): 30}
MORE_SLEEPS = {**PROGRAM, ("light", SLEEP): 20}


@pytest.mark.parametrize("setting, changes, name", [
    ("five runs", {"program": MORE_FAULTS}, "kernel"),
    ("five runs", {"program": MORE_CALLS}, "do_syscall_64"),
    ("one run", {"program": MORE_CALLS}, "do_syscall_64"),
    ("user mode only", {"program": MORE_CALLS}, "[not sampled]"),
    ("no kernel names", {"program": MORE_CALLS}, "kernel"),
    ("five runs", {"program": MORE_SLEEPS, "waits": 2000}, "finish_task_switch"),
    ("stacks", {"program": MORE_SLEEPS, "waits": 2000}, "finish_task_switch"),
])
def test_more_work_in_the_kernel_is_found(host, setting, changes, name):
    for pair in itertools.product(pool(host, "old", SETTINGS[setting], [0.005, 0.03]),
                                  pool(host, "new", SETTINGS[setting], [0.005, 0.03], **changes)):
        failed, marks = compare(host, *pair)
        assert failed and marks[name] == "increase"


def test_a_filter_of_modules_leaves_the_kernel_unjudged(host):
    pair = [Capture(stacks=True).spend(9000, "work").spend(ms, "work", SYSCALL)
            .write(host.dir / f"calls{ms}") for ms in (100, 400)]
    assert compare(host, *pair)[1]["kernel"] == "increase"
    assert compare(host, *pair, "--exclude-module", "kernel") == (False, {})


def pair_with(host, kernel, before_ms=0, stacks=True, counts=None):
    """Five seconds of work, to which the second capture adds one in the kernel."""
    for side, ms in enumerate([before_ms, before_ms + 1000]):
        capture = Capture(stacks).spend(5000, "work").spend(ms, "work", kernel)
        if counts:
            capture.counted(5000 + ms, **counts[side])
        yield capture.write(host.dir / f"side{side}")


@pytest.mark.parametrize("kernel, is_own", [
    (PREEMPTED, False),
    (f"{SOFTIRQ} net_rx_action tcp_v4_rcv", False),
    ("el0t_64_irq el0_interrupt gic_handle_irq nvme_irq", False),
    ("el0t_64_sync el0_svc do_notify_resume schedule __schedule update_curr", False),
    (f"{SYSCALL} syscall_exit_to_user_mode schedule finish_task_switch", False),
    (f"{SYSCALL} vfs_read __cond_resched __schedule finish_task_switch", False),
    (f"{FAULT} try_to_free_pages rmap_walk", False),
    (SLEEP, True),
    (f"{SYSCALL} tcp_sendmsg do_softirq handle_softirqs net_rx_action tcp_v4_rcv", True),
    (f"{SYSCALL} futex_wake native_queued_spin_lock_slowpath", True),
    (f"{FAULT} clear_page_erms", True),
])
def test_a_stack_tells_who_asked_for_the_work(host, kernel, is_own):
    pair = list(pair_with(host, kernel))
    failed, marks = compare(host, *pair)
    assert failed == bool(marks) == is_own
    # There it is charged to the function that it interrupted.
    assert is_own or compare(host, *pair, "--exclude-module", "kernel") == (False, {})
    assert compare(host, *pair, "--drift", 0)[0]


@pytest.mark.parametrize("kernel, stacks, before_ms, counts, is_own", [
    (SLEEP, True, 500, None, False),
    (SLEEP, True, 500, ({"waits": 50000}, {"waits": 50000}), False),
    (SLEEP, True, 500, ({"waits": 10000}, {"waits": 150000}), True),
    (SLEEP, False, 0, ({"waits": 10}, {"waits": 100000}), True),
    (SLEEP, False, 0, ({"waits": 10}, {"waits": 15, "preemptions": 100000}), False),
    (SLEEP, False, 0, ({"waits": 10}, {"waits": 100}), False),
    ("clear_page_erms", False, 50, ({"faults": 9000}, {"faults": 9010}), False),
    ("clear_page_erms", False, 50, ({"faults": 9000}, {"faults": 9900}), True),
])
def test_the_kernels_counts_tell_more_work_from_a_higher_price(host, kernel, stacks, before_ms,
                                                               counts, is_own):
    failed, marks = compare(host, *pair_with(host, kernel, before_ms, stacks, counts))
    assert failed == bool(marks) == is_own


def test_load_does_not_lift_a_small_loss_over_the_limit(host):
    before = Capture().spend(50000, "work").write(host.dir / "a")
    after = Capture().spend(56000, "work").spend(5000, "work", PREEMPTED).write(host.dir / "b")
    failed, marks = compare(host, before, after, "--drift", 0.5)
    assert not failed and marks == {"whole": "increase", "work": "increase"}
    assert compare(host, before, after, "--drift", 0.5, limit=5)[0]


@pytest.mark.parametrize("hz, is_virtual, stolen_ms, is_own", [
    (4000, 1, 0, True), (13000, 1, 0, False), (13000, 0, 0, True), (4000, 1, 900, False)])
def test_interrupts_that_no_sample_shows_are_allowed_for(host, hz, is_virtual, stolen_ms, is_own):
    before = Capture().spend(5000, "work").fact("usage", interrupt_hz=4000, is_virtual=is_virtual)
    after = Capture().spend(6000, "work").fact("usage", interrupt_hz=hz, is_virtual=is_virtual)
    after.fact("steal", stolen_ns=stolen_ms * MS, all_ns=6000 * MS)
    failed, marks = compare(host, before.write(host.dir / "a"), after.write(host.dir / "b"))
    assert failed == bool(marks) == is_own


def test_load_is_shown_but_not_blamed(host):
    pair = list(pair_with(host, PREEMPTED, stacks=False))
    diff = host.json("diff", *pair)
    row, = (row for row in diff["rows"] if row["name"] == "finish_task_switch")
    assert row["change"] == row["load"] == diff["whole"]["change"] == 1000 * MS
    assert row["low"] < 0 and row["high"] > row["change"]
    assert (diff["before"]["load"], diff["after"]["load"]) == (0, pytest.approx(1 / 6))
    assert "took about 0% before and 17% after" in host.blip("diff", *pair).stdout


def test_what_no_sample_covers_belongs_to_its_run(host):
    capture = Capture(sees="user").spend(0.25, "work", SYSCALL)
    for run in range(1, 6):
        capture.add("run", number=run).spend(100, "work").spend(20, "work", SYSCALL).wait(1)
    runs = host.report(capture.write(host.dir / "a"))["runs"]
    assert (runs["count"], runs["min"], runs["max"]) == (5, 120 * MS, 120.25 * MS)
