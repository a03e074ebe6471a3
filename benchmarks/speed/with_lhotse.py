"""The same work done with lhotse. Run as a program, it serves one batch from a manifest and ends."""

import sys
import warnings

import torch
from lhotse import (
    CutSet,
    Fbank,
    FbankConfig,
    LibrosaFbank,
    LibrosaFbankConfig,
    NumpyFilesWriter,
    Recording,
    SupervisionSegment,
    set_current_audio_backend,
)
from lhotse.dataset import DynamicBucketingSampler, OnTheFlyFeatures, PrecomputedFeatures, SpeechSynthesisDataset
from lhotse.dataset.collation import TokenCollater

RATE, N_FFT, HOP = 22050, 1024, 256

warnings.filterwarnings("ignore", module="lhotse")
set_current_audio_backend("LibsndfileBackend")

EXTRACTORS = {
    "Fbank": Fbank(
        FbankConfig(RATE, N_FFT / RATE, HOP / RATE, remove_dc_offset=False, preemph_coeff=0, high_freq=8000)
    ),
    "LibrosaFbank": LibrosaFbank(LibrosaFbankConfig(RATE, N_FFT, HOP, fmin=0, fmax=8000)),
}


def make_cuts(paths, texts):
    cuts = [Recording.from_file(path).to_cut() for path in paths.values()]
    for cut, text in zip(cuts, texts.values(), strict=True):
        cut.supervisions = [SupervisionSegment(cut.id, cut.id, 0, cut.duration, text=text)]
    return CutSet.from_cuts(cuts)


def store_features(cuts, extractor, folder):
    stored = cuts.compute_and_store_features(extractor, folder, storage_type=NumpyFilesWriter, progress_bar=False)
    stored.to_file(folder / "cuts.jsonl.gz")
    return stored


def epoch(cuts, features):
    """Return a generator function of batches; `features` gives the padded features and lengths of some cuts."""
    tokens = TokenCollater(cuts, add_bos=False, add_eos=False)
    sampler = DynamicBucketingSampler(cuts, max_duration=200, num_buckets=min(10, len(cuts)), shuffle=True)

    def batches():
        for some in sampler:
            mel, lengths = features(some)
            yield tokens(some), mel, (torch.arange(mel.shape[1]) >= lengths[:, None] - 1).float()

    return batches


def on_the_fly(cuts):
    """The input strategy is called directly: lhotse's TTS dataset would read the audio a second time."""
    return {
        f"{name}{', batched' * batched}": epoch(cuts, OnTheFlyFeatures(extractor, use_batch_extract=batched))
        for name, extractor in EXTRACTORS.items()
        for batched in ((False, True) if name == "Fbank" else (False,))
    }


def precomputed(cuts):
    dataset = SpeechSynthesisDataset(feature_input_strategy=PrecomputedFeatures(), return_text=False)

    def features(some):
        batch = dataset[some]
        return batch["features"], batch["features_lens"]

    return epoch(cuts, features)


def features_alone(cuts):
    return epoch(cuts, PrecomputedFeatures())


if __name__ == "__main__":
    next(epoch(CutSet.from_file(sys.argv[1]).to_eager(), OnTheFlyFeatures(EXTRACTORS["Fbank"]))())
