"""Small trees in the layouts of the public datasets, filmed in the simulated scene."""

import itertools

import cv2

from liveness.simulation.scene import Act, Scene

SIZE = (320, 240)


def film(act, count, fps, seed=0):
    scene = Scene([Act(act, 60)], size=SIZE, seed=seed)
    return [scene.frame_at(1 + number / fps) for number in range(count)]


def write_video(path, frames, fps):
    path.parent.mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, SIZE)
    for frame in frames:
        video.write(frame)
    video.release()
    return path


def link(path, content):
    """Add a clip: a link to `content`, or with None an empty file, which is enough to be listed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.hardlink_to(content) if content else path.touch()


def write_nuaa(root, people=4, frames=5):
    """Sessions 1 and 2 train and 3 tests. The lists have backslashes and CRLF, as the real ones."""
    raw = root / "raw"
    for who, act in (("client", "person"), ("imposter", "print")):
        names = {"train": [], "test": []}
        for person, session in itertools.product(range(1, people + 1), (1, 2, 3)):
            folder = raw / f"{who.title()}Raw" / f"{person:04}"
            folder.mkdir(parents=True, exist_ok=True)
            for number, frame in enumerate(film(act, frames, 4, 10 * person + session)):
                name = f"{person:04}_00_00_{session:02}_{4 * number}.jpg"
                (folder / name).write_bytes(cv2.imencode(".jpg", frame)[1])
                names["test" if session == 3 else "train"].append(f"{person:04}\\{name}\r\n")
        for part, lines in names.items():
            (raw / f"{who}_{part}_raw.txt").write_bytes("".join(sorted(lines)).encode())
    return root


def write_casia(root, content=None):
    clips = [*"12345678", "HR_1", "HR_2", "HR_3", "HR_4"]
    for part, people in (("train_release", 20), ("test_release", 30)):
        for person, clip in itertools.product(range(1, people + 1), clips):
            link(root / part / str(person) / f"{clip}.avi", content)
    return root


def write_replay_attack(root, content=None, only_prints=False):
    attacks = [
        ("print", "highdef_photo"),
        *itertools.product(["mobile"], ["mobile_photo", "mobile_video"]),
        *itertools.product(["highdef"], ["highdef_photo", "highdef_video"]),
    ][: 1 if only_prints else None]
    groups = {"train": range(1, 16), "devel": range(16, 31), "test": range(101, 121)}
    for group, people in groups.items():
        for person, light in itertools.product(people, ("controlled", "adverse")):
            client = f"client{person:03}_session01"
            link(root / "enroll" / group / f"{client}_webcam_enroll_{light}.mov", content)
            for take in (1, 2):
                name = f"{client}_webcam_authenticate_{light}_{take}.mov"
                link(root / group / "real" / name, content)
            for support, (device, source) in itertools.product(("hand", "fixed"), attacks):
                name = f"attack_{device}_{client}_{source}_{light}.mov"
                link(root / group / "attack" / support / name, content)
    return root


def write_oulu(root, contents=None, phones=range(1, 7)):
    """One user in each part. `contents` maps a clip's type to a video."""
    for part, user in (("Train", 1), ("Dev", 21), ("Test", 36)):
        clips = list(itertools.product(phones, (1, 2, 3), range(1, 6)))
        for phone, session, kind in clips:
            name = f"{phone}_{session}_{user:02}_{kind}"
            link(root / f"{part}_files" / f"{name}.avi", contents and contents[kind])
        for protocol, left_out in [(1, 0), (2, 0), *itertools.product((3, 4), range(1, 7))]:
            lines = [
                f"{'+1' if kind == 1 else -(kind // 2)},{phone}_{session}_{user:02}_{kind}\n"
                for phone, session, kind in clips
                if _listed(protocol, left_out, part == "Test", phone, session, kind)
            ]
            name = f"{part}_{left_out}.txt" if left_out else f"{part}.txt"
            path = root / "Protocols" / f"Protocol_{protocol}" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(lines))
    return root


def _listed(protocol, left_out, test, phone, session, kind):
    limits = [
        (session == 3) == test,
        kind in ((1, 3, 5) if test else (1, 2, 4)),
        (phone == left_out) == test,
    ]
    return all(limits) if protocol == 4 else limits[protocol - 1]
