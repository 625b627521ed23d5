"""Many simulated doors through one MQTT broker: python benchmarks/mqtt_doors.py

Each host is a real Publisher and a real `liveness mqtt` process; only the verdicts are scripted.
Every door sends 15 verdicts a second and changes state every 2 s. The delay runs from the capture
of the first frame in a new state to its arrival at an MQTT subscriber.
"""

import argparse
import getpass
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import zmq
from paho.mqtt.client import CallbackAPIVersion, Client

from liveness.client.protocol import LIFETIME, FaceVerdict, Verdict
from liveness.config.outputs import PicturesConfig
from liveness.service.publish.publisher import Publisher

FPS, SCENE_SECONDS = 15, 2.0


def launch(stack, *command):
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(process.terminate)
    return psutil.Process(process.pid)


def start_broker(stack, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = folder / "broker.conf"
    config.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nuser {getpass.getuser()}\n"
    )
    mosquitto = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    broker = launch(stack, mosquitto or sys.exit("this needs mosquitto"), "-c", config)
    while not broker.net_connections():
        time.sleep(0.05)
    return broker, port


def listen(stack, port):
    """Return a list that grows with each message and the time at which it came."""
    arrivals = []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda *args: arrivals.append((time.monotonic(), args[-1].payload))
    client.connect("127.0.0.1", port)
    client.subscribe("liveness/+/+/state")
    client.loop_start()
    stack.callback(client.loop_stop)
    return arrivals


def play(doors, seconds):
    """Publish for a while. Return when each door first showed each track, which marks a change."""
    changes, began = {}, time.monotonic()
    publishers = set(doors.values())
    poller = zmq.Poller()
    for publisher in publishers:
        for listening in publisher.sockets:
            poller.register(listening, zmq.POLLIN)
    for seq in range(round(seconds * FPS)):
        for index, (camera, publisher) in enumerate(doors.items()):
            share = index / len(doors)
            due = began + (seq + share) / FPS
            while poller.poll(max(due - time.monotonic(), 0) * 1000):
                for each in publishers:
                    each.serve()
            captured, at = time.monotonic(), time.time()
            track = int(captured / SCENE_SECONDS + share)
            state = ("live", "spoof")[track % 2]
            face = FaceVerdict(track, (200, 100, 180, 180), state, "passed", 1.2, 0.0, 0.5)
            verdict = Verdict(
                camera, "run", time.monotonic_ns(), at, at + LIFETIME, state, "passed",
                "simulated", False, (face,),
            )  # fmt: skip
            publisher.publish(verdict, captured)
            changes.setdefault((camera, track, state), captured)
    return changes


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=10)
    parser.add_argument("--doors", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=30)
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker, port = start_broker(stack, folder)
        arrivals, doors, bridges = listen(stack, port), {}, []
        for host in range(args.hosts):
            endpoint = f"ipc://{folder}/{host}.sock"
            cameras = [f"door{number}" for number in range(host, args.doors, args.hosts)]
            publisher = stack.enter_context(Publisher(endpoint, cameras, None, PicturesConfig()))
            doors |= dict.fromkeys(cameras, publisher)
            options = f"--site host{host} --broker mqtt://127.0.0.1:{port} --allow-recording"
            command = [sys.executable, "-m", "liveness", "mqtt", "--connect", endpoint]
            bridges.append(launch(stack, *command, *options.split()))
        for _ in range(30):
            play(doors, 2)
            if len({json.loads(payload)["camera"] for _, payload in arrivals[:]}) == len(doors):
                break
        earlier = play(doors, 2)
        arrivals.clear()
        before, began = (cpu_seconds([broker]), cpu_seconds(bridges)), time.monotonic()
        changes = {k: at for k, at in play(doors, args.seconds).items() if k not in earlier}
        elapsed, messages = time.monotonic() - began, len(arrivals)
        broker_cpu, bridge_cpu = cpu_seconds([broker]) - before[0], cpu_seconds(bridges) - before[1]
        play(doors, 1)
        memory = broker.memory_info().rss, max(bridge.memory_info().rss for bridge in bridges)
    heard = {}
    for at, payload in arrivals:
        message = json.loads(payload)
        heard.setdefault((message["camera"], message["track"], message["state"]), at)
    delays = [1000 * (heard[change] - at) for change, at in changes.items() if change in heard]
    cuts = statistics.quantiles(delays, n=100)
    print(f"{args.doors} doors on {args.hosts} hosts for {elapsed:.0f} s")
    print(f"changes delivered: {len(delays)} of {len(changes)}")
    print(f"delay: median {cuts[49]:.1f} ms, 99th percentile {cuts[98]:.1f} ms")
    print(f"messages through the broker: {messages / elapsed:.0f} a second")
    print(f"broker: {broker_cpu / elapsed:.1%} of a core, {memory[0] / 1e6:.0f} MB")
    print(f"a bridge: {bridge_cpu / elapsed / args.hosts:.1%} of a core, {memory[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
