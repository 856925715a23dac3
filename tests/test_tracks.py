"""The tracks, against synthetic vowels whose answers are known, against NumPy and against Praat."""

from pathlib import Path

import numpy as np
import parselmouth
import pytest
import scipy.signal
import torch
from conftest import refusal
from reviews import Tab
from studies import SPEECH, UTTERANCES, save, table, with_phones
from study_steps import RESULTS, run

from stopnet.acoustics import formants
from stopnet.acoustics.tracks import Tracker, Tracks, track_spans
from stopnet.audio.audio import Audio
from stopnet.labels.textgrid import TextGrid, interval_tier
from stopnet.measuring.ceilings import ceiling_for
from stopnet.measuring.voice_columns import VOICE_COLUMNS
from stopnet.phonetics.laryngeal import series_of
from stopnet.phonetics.phones import load_phones

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
CPU = torch.device("cpu")
VOWELS = [(530, 1840, 2480), (730, 1090, 2440), (660, 1720, 2410), (500, 1500, 2500)]
BANDWIDTHS = (70, 90, 140, 200, 250, 300)


def source_levels(count, h1h2):
    """The dB of each harmonic of a source that falls by 6 dB an octave from its second."""
    levels = -20 * np.log10(np.arange(1, count + 1))
    levels[0] = levels[1] + h1h2
    return levels


def vowel(f0, resonances, h1h2=6.0):
    numbers = np.arange(1, int(7900 / f0))
    waves = np.sin(2 * np.pi * f0 * numbers[:, None] * np.arange(4800) / 16000)
    samples = 10 ** (source_levels(len(numbers), h1h2) / 20) @ waves
    for hertz, bandwidth in zip(resonances, BANDWIDTHS, strict=False):
        radius = np.exp(-np.pi * bandwidth / 16000)
        poles = [1, -2 * radius * np.cos(2 * np.pi * hertz / 16000), radius**2]
        samples = scipy.signal.lfilter([sum(poles)], poles, samples)
    return 0.3 * samples[1600:] / np.abs(samples).max()


def medians(samples, ceiling=5000):
    tracks = Tracker()(torch.tensor(samples).float()[None], torch.tensor([ceiling]))
    return Tracks(*(float(track.nanmedian()) for track in tracks))


@pytest.mark.parametrize(("f0", "scale"), [(83.3, 1.0), (117.9, 1.0), (196.3, 1.12)])
@pytest.mark.parametrize("resonances", VOWELS)
def test_a_synthetic_vowel_gives_back_its_pitch_formants_and_source(f0, scale, resonances):
    resonances = scale * np.array([*resonances, 3500, 4500, 5500])
    found = medians(vowel(f0, resonances, h1h2=9), ceiling_for(f0))
    assert found.f0_hz == pytest.approx(f0, rel=0.002)
    assert [found.f1_hz, found.f2_hz, found.f3_hz] == pytest.approx(resonances[:3], rel=0.06)
    assert found.h1h2_corrected_db == pytest.approx(9, abs=1) and found.h1h2_db < 9


@pytest.mark.parametrize("f0", np.random.default_rng(0).uniform(70, 450, 12).round(1))
def test_the_harmonics_of_a_bare_source_are_measured_exactly(f0):
    found = medians(vowel(f0, [], h1h2=-3))
    assert found.f0_hz == pytest.approx(f0, rel=0.002) and found.h1h2_db == pytest.approx(-3, abs=0.2)


def test_the_corrected_amplitudes_of_the_formants_are_the_sources():
    found = medians(vowel(100, [700, 1200, 2500, 3500, 4500, 5500]))
    source = source_levels(30, 6)
    assert [found.h1a1_corrected_db, found.h1a2_corrected_db] == pytest.approx(source[0] - source[[6, 11]], abs=5)
    flatter = medians(scipy.signal.lfilter([1, -0.98], 1, vowel(100, [700, 1200, 2500, 3500, 4500, 5500])))
    assert found.h1a3_corrected_db - flatter.h1a3_corrected_db == pytest.approx(20 * np.log10(25 / 1.15), abs=3)


def test_noise_sets_the_harmonics_to_noise_ratio_and_lowers_the_cepstral_peak():
    clean = vowel(120, [*VOWELS[0], 3500, 4500])
    noise = clean.std() * np.random.default_rng(0).normal(size=len(clean))
    found = [medians(clean + noise / 10 ** (ratio / 20)) for ratio in (5, 12, 20)]
    assert [each.hnr_db for each in found] == pytest.approx([5, 12, 20], abs=1)
    assert medians(noise).cpp_db < found[0].cpp_db < found[1].cpp_db < found[2].cpp_db


def test_the_cepstral_peak_against_numpy():
    frame = SPEECH[8000:8800]
    power = np.abs(np.fft.rfft((frame - frame.mean()) * scipy.signal.get_window("hann", 800), 1152)) ** 2
    cepstrum = 10 * np.log10(np.fft.irfft(10 * np.log10(power)) ** 2)[:576]
    line = np.polyfit(np.arange(16, 576), cepstrum[16:], 1)
    peak = 32 + cepstrum[32:267].argmax()
    assert medians(frame).cpp_db == pytest.approx(cepstrum[peak] - np.polyval(line, peak), abs=0.2)


def test_the_roots_against_numpy():
    random = np.random.default_rng(0)
    poles = random.uniform(0.6, 0.99, (50, 5)) * np.exp(1j * random.uniform(0.05, 3.1, (50, 5)))
    polynomials = np.array([np.poly([*own, *own.conj()]).real for own in poles])
    found = formants._roots(torch.tensor(polynomials.T)).T.numpy()
    errors = np.abs(found[:, :, None] - poles[:, None]).min(1).max(1)
    assert np.isnan(errors).mean() < 0.1 and np.nanmax(errors) < 0.01


def test_what_cannot_be_trusted_is_empty():
    noise = medians(np.random.default_rng(0).normal(0, 0.1, 3200))
    assert [name for name, value in noise._asdict().items() if not np.isnan(value)] == ["intensity_db", "cpp_db"]
    assert np.isnan(medians(np.zeros(3200))).all()
    high = medians(vowel(280, [330, 2600, 3300, 4400, 5500]), 6000)
    assert np.isnan(high.h1h2_corrected_db) and not np.isnan(high.h1h2_db)
    assert np.isnan(medians(vowel(120, VOWELS[0]), ceiling=0).f1_hz)


def test_real_vowels_against_praat():
    ours = []
    praats = []
    for utterance in UTTERANCES[::16]:
        sound = parselmouth.Sound(str(utterance.path))
        pitch, level, burg = sound.to_pitch(), sound.to_intensity(140), sound.to_formant_burg(0.005, 5, 5250)
        harmonicity = parselmouth.praat.call(sound, "To Harmonicity (ac)", 0.005, 60, 0.1, 3)
        middles = [
            (start + end) // 2 for start, end, label in utterance.phones if label[0] in "aeiou" and end - start > 1200
        ]
        spans = torch.tensor(middles)[:, None] + torch.tensor([-160, 160])
        tracks, _ = track_spans(Audio.open(utterance.path), spans, torch.full((len(spans),), 5250), CPU)
        names = ("f0_hz", "f1_hz", "f2_hz", "f3_hz", "b2_hz", "intensity_db", "hnr_db")
        ours += torch.stack([getattr(tracks, name)[2::5] for name in names], dim=1).tolist()
        for time in np.array(middles) / 16000:
            resonances = [
                *(burg.get_value_at_time(number, time) for number in (1, 2, 3)),
                burg.get_bandwidth_at_time(2, time),
            ]
            praats.append(
                [pitch.get_value_at_time(time), *resonances, level.get_value(time), harmonicity.get_value(time)]
            )
    ours, praats = np.array(ours), np.array(praats)
    assert len(ours) > 50 and (~np.isnan(ours)).mean() > 0.9
    assert (np.nanpercentile(np.abs(ours / praats - 1)[:, :5], 80, axis=0) < [0.01, 0.02, 0.02, 0.02, 0.1]).all()
    assert (np.nanpercentile(np.abs(ours - praats)[:, 5:], 80, axis=0) < [0.5, 2]).all()


def test_a_span_gives_the_same_alone_and_among_longer_ones():
    audio = Audio.open(UTTERANCES[0].path)
    spans = torch.tensor([[9000, 9000], [4000, 9000], [12000, 13000]])
    ceilings = torch.tensor([5000, 5500, 6000])
    together, counts = track_spans(audio, spans, ceilings, CPU)
    alone = [torch.stack(track_spans(audio, spans[[k]], ceilings[[k]], CPU)[0]) for k in range(3)]
    assert counts.tolist() == [1, 63, 13]
    torch.testing.assert_close(torch.stack(together), torch.cat(alone, dim=1), equal_nan=True, rtol=1e-3, atol=0.02)


@pytest.mark.parametrize("labels", ["t̪ʰ ɡ bʱ kʷʼ ɗ p͈", "kʰː ⁿd d̤ t' ʄ k͈", "ʈʰ dː ɖʰ qʼ ɓ t͈"])
def test_each_series_is_read_from_its_label(labels):
    series = [series_of(label, load_phones("ipa")[label].voiced) for label in labels.split()]
    assert series == ["aspirated", "voiced", "breathy", "ejective", "implosive", "tense"]
    assert series_of("ʰt", False) == series_of("P", False) == "voiceless" and series_of("t_h", False) == "aspirated"


def test_the_columns_come_from_the_tracks_and_reach_the_summary(annotator):
    audio = save(Path("ann/a.wav"), grid=with_phones({"K": "kʰ", "T": "t", "P": "p", "D": "d"}))
    run(annotator, save(Path("bo/a.wav"), 0.9 * SPEECH), by="labelled_laryngeal")
    row = next(row for row in annotator("bo") if row["vowel_ms"] and row["status"] == "ok" and row["f1_onset_hz"])
    onset = round(16000 * row["burst"] + 16 * row["release_ms"])
    spans = torch.tensor([[onset + 80, onset + 800]])
    tracks, _ = track_spans(Audio.open(Path("bo/a.wav")), spans, torch.tensor([int(row["formant_ceiling_hz"])]), CPU)
    assert row["h1h2_db"] == pytest.approx(float(tracks.h1h2_db[:7].nanmean()), abs=0.15)
    assert row["f2_onset_hz"] == pytest.approx(float(tracks.f2_hz[2]), abs=3)
    assert row["burst_intensity_db"] < 0 < row["closure_dip_db"] and row["f2_mid_hz"] > row["f1_mid_hz"]
    assert any(line["cpp_db_median"] for line in table(RESULTS, "summary.csv"))
    assert [line["labelled_laryngeal"] for line in table(RESULTS, "groups.csv")] == ["voiceless", "voiced"]
    assert (RESULTS / "figures" / "h1h2_db.svg").exists()
    assert "aspirated" in [row["labelled_laryngeal"] for row in annotator(audio, phones="ipa")]


def test_a_corrected_stop_keeps_its_speakers_ceiling_and_a_stop_without_a_burst_its_dip(annotator):
    run(annotator, save(Path("a.wav")))
    before = table(RESULTS)
    tab = Tab()
    moved, lenited = [stop for stop in tab.with_lag() if stop["labels"]["following_phone"][:1] in "AEIOU"][:2]
    tab.decide(moved, voicing=moved["marks"]["voicing"] + 0.001)
    tab.decide(lenited, closure=None, burst=None, voicing=None)
    run(annotator)
    for old, new in zip(before, table(RESULTS), strict=True):
        assert [new[name] for name in ("formant_ceiling_hz", "f2_mid_hz")] == [
            old["formant_ceiling_hz"],
            old["f2_mid_hz"],
        ]
        assert bool(new["closure_dip_db"]) == bool(old["closure_dip_db"])


def test_a_voice_is_measured_without_labels_and_a_telephone_has_no_formants(annotator):
    rows = annotator(save(Path("a.wav"), grid=None))
    assert all(any(row[column.name] for row in rows) for column in VOICE_COLUMNS)
    rows = annotator(save(Path("b.wav"), scipy.signal.resample_poly(SPEECH, 1, 2), 8000))
    assert any(row["h1h2_db"] for row in rows) and not any(
        row["f1_mid_hz"] or row["formant_ceiling_hz"] for row in rows
    )


def test_a_user_chooses_the_bursts_band_and_the_ceiling(annotator):
    audio = save(Path("a.wav"))
    usual, chosen = annotator(audio), annotator(audio, burst_band="2000,7000", formant_ceiling=6200)
    pairs = [(old["burst_cog_hz"], new["burst_cog_hz"]) for old, new in zip(usual, chosen, strict=True) if old["burst"]]
    assert all(new > max(2000, old - 100) for old, new in pairs) and chosen[0]["formant_ceiling_hz"] == 6200
    assert annotator(audio, burst_band=(2000, 7000), formant_ceiling=6200) == chosen
    assert "--burst-band cannot be" in refusal("annotate", audio, "-o", RESULTS, "--burst-band", "3000,9000")
    assert "--formant-ceiling must" in refusal("annotate", audio, "-o", RESULTS, "--formant-ceiling", "55")


def test_a_band_above_the_recordings_own_gives_no_moments(annotator):
    audio = save(Path("a.wav"), scipy.signal.resample_poly(SPEECH, 441, 640), 11025)
    assert any(row["burst_cog_hz"] for row in annotator(audio, burst_band="4000,7200"))
    assert {row["burst_cog_hz"] for row in annotator(audio, burst_band="6000,7200")} == {None}


def test_a_mark_in_another_alphabet_keeps_its_voicing(annotator):
    end = len(SPEECH) / 16000
    marks = [(1.72, 1.76, "ɖ"), (1.9, 1.94, "bʰ"), (2.43, 2.5, "ʈʰ")]
    tiers = {"phones": [(0.2, 0.3, "AE1"), (0.3, 0.4, "NG")], "vot": marks}
    grid = TextGrid(0.0, end, tuple(interval_tier(name, 0.0, end, entries) for name, entries in tiers.items()))
    rows = annotator(save(Path("a.wav"), grid=grid), marks="vot")
    series = [(row["labelled_voicing"], row["labelled_laryngeal"]) for row in rows]
    assert series == [("voiced", "voiced"), ("voiced", "breathy"), ("voiceless", "aspirated")]
