"""Chaos and soak runs. The tests run them briefly; for a long run:

python -m tests.kit.stress chaos 200
python -m tests.kit.stress soak 500
"""

import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from pydicom import uid
from pynetdicom import AE, build_context

from emphysema_node.phantom.images import ct_images, save_images
from tests.kit.chests import tiny
from tests.kit.servers import HOST, RESULTS, STEADY, Archive, Node, eventually, storescu


def tally(archive, studies):
    """Studies with less than one whole set of results, and with more. A repeat of the same UID is no new object."""
    objects = Counter(study for study, _ in {(d.StudyInstanceUID, d.SOPInstanceUID) for d in archive.received})
    return {
        "series": len(studies),
        "lost": sum(objects[study] < RESULTS for study in studies),
        "duplicated": sum(objects[study] > RESULTS for study in studies),
    }


def send_until_answered(port, paths):
    eventually(lambda: storescu(port, paths).returncode == 0 or time.sleep(0.3), 180)


def chaos(node, archive, folder, kills, seed=1):
    """Send series without pause while the node and its workers are killed and the archive comes and goes."""
    dice, studies, enough = random.Random(seed), [], threading.Event()

    def keep_sending():
        while not enough.wait(1.0):
            images = ct_images(tiny().volume, study=f"chaos {len(studies)}")
            studies.append(images[0].StudyInstanceUID)
            send_until_answered(node.port, save_images(images, folder / "sending"))

    node.start()
    sender = threading.Thread(target=keep_sending, daemon=True)
    sender.start()
    for _ in range(kills):
        time.sleep(dice.uniform(0, 6))
        if dice.random() < 0.3:
            (archive.stop if archive.server else archive.start)()
        if dice.random() < 0.3 and (workers := node.workers()):
            with suppress(psutil.Error):
                dice.choice(workers).kill()
        else:
            (node.kill if dice.random() < 0.5 else node.process.kill)()
            node.process.wait()
            node.start("healthz" if dice.random() < 0.8 else None)
    if not archive.server:
        archive.start()
    enough.set()
    sender.join()
    ended = {"delivered", "undelivered", "failed"}
    eventually(lambda: {state for state, _ in node.states().values()} <= ended, 900, lambda: str(node.states()))
    # Three kills that happen to hit one job look like a series that exhausts its worker.
    set_aside = [series for series, (state, _) in node.states().items() if state != "delivered"]
    for series in set_aside:
        node.command("retry", series)
        node.reaches(series, "delivered")
    return tally(archive, studies) | {
        "kills": kills,
        "set aside, then retried": len(set_aside),
        "repeated objects": len(archive.received) - len(archive.uids()),
    }


def soak(node, archive, count, senders=8):
    """Returns the tally, the slowest answer, and the node's memory and open files after each quarter of the series."""
    context = build_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian)

    def send(number):
        images = ct_images(tiny().volume, study=f"soak {number}")
        association, slowest = AE("PACS").associate(HOST, node.port, [context], "EMPHYSEMA", evt_handlers=STEADY), 0
        for image in images:
            started = time.monotonic()
            assert association.send_c_store(image).Status == 0
            slowest = max(slowest, time.monotonic() - started)
        association.release()
        return images[0].StudyInstanceUID, slowest

    sent, usage = [], []
    with ThreadPoolExecutor(senders) as pool:
        for quarter in range(4):
            sent += pool.map(send, range(quarter * count // 4, (quarter + 1) * count // 4))
            eventually(lambda: {state for state, _ in node.states().values()} == {"delivered"}, 900)
            processes = [psutil.Process(node.process.pid), *node.workers()]
            usage.append((sum(p.memory_info().rss for p in processes) >> 20, sum(p.num_fds() for p in processes)))
    return tally(archive, [study for study, _ in sent]) | {
        "slowest answer, s": round(max(seconds for _, seconds in sent), 2),
        "memory, MB": [memory for memory, _ in usage],
        "open files": [files for _, files in usage],
    }


def main(kind, count):
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="emphysema-node-stress-"))
        archive = Archive().start()
        node = Node(folder, [archive.peer], node={"workers": 1 if kind == "chaos" else 2})
        stack.callback(archive.stop)
        stack.callback(node.kill)
        print(chaos(node, archive, folder, count) if kind == "chaos" else soak(node.start(), archive, count))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
