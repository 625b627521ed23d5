import shutil

import pytest

from liveness.errors import LivenessError
from liveness.evaluation.selection import Selection
from liveness.training.datasets import load_dataset, load_takes

from support.dataset import (
    film,
    write_casia,
    write_nuaa,
    write_oulu,
    write_replay_attack,
    write_video,
)


def counts(takes):
    return sum(take.live for take in takes), sum(not take.live for take in takes)


def people(takes):
    return {take.person for take in takes}


@pytest.fixture
def nuaa(tmp_path):
    return write_nuaa(tmp_path / "NUAA données", people=2, frames=4)


def test_nuaa_is_found_from_either_folder_and_split_by_session(nuaa):
    dataset = load_dataset(nuaa)
    assert dataset == load_dataset(nuaa / "raw")
    assert {take.session for take in dataset.whole.train} == {"1", "2"}
    assert {take.session for take in dataset.whole.test} == {"3"}
    assert counts(load_takes(nuaa)) == (6, 6)
    assert counts(load_takes(nuaa, training_part=True)) == (4, 4)
    take = dataset.whole.test[-1]
    assert (take.camera, take.kind, take.person) == ("nuaa", "print", "p2")
    assert [file.stem.split("_")[-1] for file in take.files] == ["0", "4", "8", "12"]
    assert take.files[0].parent.parent.name == "ImposterRaw"


def test_nuaa_lists_may_be_saved_again_by_an_editor(nuaa):
    before = load_dataset(nuaa)
    for path in nuaa.glob("raw/*.txt"):
        path.write_text("\ufeff" + path.read_text().replace("\\", "/") + "\n \n", "utf-8")
    assert load_dataset(nuaa) == before


@pytest.mark.parametrize(
    "lost", ["imposter_test_raw.txt", "ClientRaw", "ImposterRaw/0002/0002_00_00_03_8.jpg"]
)
def test_a_partial_nuaa_names_what_is_missing(nuaa, lost):
    path = nuaa / "raw" / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(LivenessError, match=f"NUAA is incomplete: missing .*{lost}"):
        load_takes(nuaa)


def test_a_list_cannot_point_outside_the_dataset(nuaa):
    (nuaa / "raw" / "client_test_raw.txt").write_text("../../elsewhere.jpg\n")
    with pytest.raises(LivenessError, match="not the name of a NUAA picture"):
        load_takes(nuaa)


def test_cropped_nuaa_is_refused(tmp_path):
    (tmp_path / "Detectedface" / "ClientFace" / "0001").mkdir(parents=True)
    with pytest.raises(LivenessError, match="`raw` folder is missing"):
        load_takes(tmp_path)


def test_casia_has_seven_scenarios_and_separate_people(tmp_path):
    dataset = load_dataset(write_casia(tmp_path))
    assert {name: counts(split.test) for name, (split,) in dataset.scenarios.items()} == {
        "overall": (90, 270),
        **dict.fromkeys(["low", "normal", "high"], (30, 90)),
        **dict.fromkeys(["warped", "cut", "video"], (90, 90)),
    }
    assert not people(dataset.whole.train) & people(dataset.whole.test)

    def clips(scenario, live):
        return {t.files[0].stem for t in dataset.scenarios[scenario][0].train if t.live == live}

    assert clips("cut", False) == {"5", "6", "HR_3"}
    assert (clips("low", True), clips("low", False)) == ({"2"}, {"4", "6", "8"})
    (tmp_path / "test_release/30/HR_4.avi").unlink()
    with pytest.raises(LivenessError, match=r"missing .*test_release/30/HR_4\.avi"):
        load_dataset(tmp_path)


def test_replay_attack_has_eighteen_scenarios(tmp_path):
    dataset = load_dataset(write_replay_attack(tmp_path))
    sizes = {
        "grandtest": 1000,
        "print": 200,
        "mobile": 400,
        "highdef": 400,
        "photo": 600,
        "video": 400,
    }
    assert {name: counts(split.takes) for name, (split,) in dataset.scenarios.items()} == {
        name + support: (200, attacks // 2 if support else attacks)
        for name, attacks in sizes.items()
        for support in ("", "-hand", "-fixed")
    }
    assert counts(dataset.whole.dev) == (60, 300)
    assert dataset.scenario(None)[0] == "grandtest"
    with pytest.raises(LivenessError, match="no scenario 'paper'; it has grandtest, "):
        dataset.scenario("paper")
    next(tmp_path.glob("devel/attack/hand/attack_mobile_*_video_*")).unlink()
    with pytest.raises(LivenessError, match="devel/attack/hand holds 29 of 30 mobile video clips"):
        load_dataset(tmp_path)


def test_print_attack_is_the_print_subset(tmp_path):
    dataset = load_dataset(write_replay_attack(tmp_path, only_prints=True))
    assert dataset.name == "Print-Attack"
    assert list(dataset.scenarios) == ["print", "print-hand", "print-fixed"]


def test_oulu_follows_its_lists(tmp_path):
    dataset = load_dataset(write_oulu(tmp_path))
    assert [len(splits) for splits in dataset.scenarios.values()] == [1, 1, 6, 6]
    hardest = dataset.scenarios["protocol-4"][1]
    assert {take.name: take.kind for take in hardest.test} == {
        "2_3_36_1": "live",
        "2_3_36_3": "print",
        "2_3_36_5": "replay",
    }
    assert counts(hardest.train) == counts(hardest.dev) == (10, 20)
    assert len(load_takes(tmp_path)) == 3 * 90
    (tmp_path / "Protocols/Protocol_3/Dev_5.txt").unlink()
    with pytest.raises(LivenessError, match=r"missing .*Protocol_3/Dev_5\.txt"):
        load_dataset(tmp_path)


def test_clips_are_sampled_every_125_ms(tmp_path):
    clip = write_video(tmp_path / "clip.avi", film("person", 26, 25), 25)
    dataset = load_dataset(write_replay_attack(tmp_path / "data", clip, only_prints=True))
    take = dataset.whole.test[0]
    (numbers,) = Selection(dataset.every).numbers([take])
    times = [frame.time for frame in take.frames(numbers)]
    assert times == pytest.approx([0.125 * step for step in range(9)], abs=1 / 25)


def test_several_datasets_in_one_folder_are_not_mixed_up(tmp_path):
    write_casia(tmp_path / "casia")
    write_oulu(tmp_path / "oulu")
    with pytest.raises(LivenessError, match=r"several datasets \(casia, oulu\)"):
        load_takes(tmp_path)


def test_other_folders_are_own_recordings(scene_data, tmp_path):
    assert counts(load_takes(scene_data)) == (6, 6)
    with pytest.raises(LivenessError, match="no such folder"):
        load_takes(tmp_path / "absent")
