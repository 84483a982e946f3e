# SPDX-License-Identifier: GPL-2.0-only
"""Four threads take turns at a lock while they hardly run, beside an idle pool and a busy thread.

Prints the IDs of the four on one line, and those of the pool on the next.
"""

import queue
import threading
import time

lock, jobs = threading.Lock(), queue.SimpleQueue()


def take_turns():
    for _ in range(5):
        with lock:
            time.sleep(0.04)
        time.sleep(0.01)


pool = [threading.Thread(target=jobs.get, daemon=True) for _ in range(6)]
contenders = [threading.Thread(target=take_turns) for _ in range(4)]
for thread in pool + contenders:
    thread.start()
for thread in contenders:
    thread.join()
for threads in (contenders, pool):
    print(*(thread.native_id for thread in threads))
