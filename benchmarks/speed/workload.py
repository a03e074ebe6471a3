"""The corpus in the forms that the contenders start from: 16-bit WAV files at 22,050 Hz, and stores of them."""

from functools import cached_property

import soundfile

import melmill

RATE, HOP = 22050, 256
MAX_FRAMES = 200 * RATE // HOP  # 200 s of audio in a batch.
FIELDS = ["tokens", "mel", "stop"]


class Workload:
    def __init__(self, corpus, folder):
        self.folder, self.corpus = folder, folder / "corpus"
        (self.corpus / "wavs").mkdir(parents=True, exist_ok=True)
        recipe = melmill.load_recipe("hifigan", {"audio.encoding": "pcm16"})
        source = melmill.prepare(corpus, folder / "resampled.mill", recipe).filter(min_seconds=0.5)
        self.texts = {f"{n:06}": " ".join(item.text.replace("|", " ").split()) for n, item in enumerate(source)}
        self.paths = {id: self.corpus / f"wavs/{id}.wav" for id in self.texts}
        for path, item in zip(self.paths.values(), source, strict=True):
            soundfile.write(path, item.samples, RATE)
        (self.corpus / "metadata.csv").write_text("".join(f"{id}|{text}\n" for id, text in self.texts.items()), "utf-8")
        self.store = melmill.prepare(self.corpus, folder / "plain.mill")
        self.seconds = float(self.store.seconds.sum())

    @cached_property
    def clips(self):
        return [item.audio for item in self.store]

    def stored_mel(self, dtype):
        recipe = melmill.load_recipe("hifigan", {"mel.store": dtype})
        return melmill.prepare(self.corpus, self.folder / f"{dtype}.mill", recipe)

    def loader(self, store=None, threads=1):
        return melmill.Loader(store or self.store, FIELDS, max_frames=MAX_FRAMES, threads=threads)
