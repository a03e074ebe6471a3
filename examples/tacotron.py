"""A small Tacotron-style model, with stop targets and a reduction factor, that writes its results as NII records.

python examples/tacotron.py lj.mill out --steps 1000
melmill show out/result-1000.tfrecord --png result.png
"""

import argparse
import itertools
from pathlib import Path

import torch
from torch import nn

import melmill
import melmill.torch
from melmill.compat import nii

WIDTH = 128
REDUCTION = 4  # Frames made in each step of the decoder.


class Model(nn.Module):
    def __init__(self, symbols, bands):
        super().__init__()
        self.embedding = nn.Embedding(symbols, WIDTH, padding_idx=0)
        self.encoder = nn.GRU(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True)
        self.prenet = nn.Sequential(nn.Linear(bands, WIDTH), nn.ReLU(), nn.Dropout(0.5))
        self.query = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.attention = nn.MultiheadAttention(WIDTH, 1, batch_first=True)
        self.decoder = nn.GRU(2 * WIDTH, WIDTH, batch_first=True)
        self.to_mel, self.to_stop = nn.Linear(WIDTH, REDUCTION * bands), nn.Linear(WIDTH, 1)

    def forward(self, tokens, token_lengths, mel):
        """Each step sees the last true frame of the step before. Return mel, stop logits and attention."""
        packed = nn.utils.rnn.pack_padded_sequence(self.embedding(tokens), token_lengths, True, enforce_sorted=False)
        memory = nn.utils.rnn.pad_packed_sequence(self.encoder(packed)[0], batch_first=True)[0]
        previous = nn.functional.pad(mel[:, REDUCTION - 1 : -1 : REDUCTION], (0, 0, 1, 0))
        query = self.query(self.prenet(previous))[0]
        context, attention = self.attention(query, memory, memory, key_padding_mask=tokens == 0)
        states = self.decoder(torch.cat([query, context], dim=-1))[0]
        return self.to_mel(states).view_as(mel), self.to_stop(states)[..., 0], attention


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    args = parser.parse_args()

    store = melmill.open(args.store, {"mel.normalize": "corpus", "text.eos": True})
    train, valid = store.split(valid=2)
    fields = ["tokens", "mel", "stop", "text"]
    # Attention costs more than a length alone says, and this budget allows for it.
    loader = melmill.torch.Loader(train, fields=fields, reduction=REDUCTION, max_frames=6000, quadratic_length=2000)

    torch.manual_seed(0)
    model = Model(len(store.vocabulary), store.recipe.mel.n_mels)
    optimizer = torch.optim.AdamW(model.parameters(), 2e-3)
    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    for step, batch in enumerate(itertools.islice(epochs, args.steps), 1):
        mel, stop, _ = model(batch["tokens"], batch["token_lengths"], batch["mel"])
        real = torch.arange(mel.shape[1]) < batch["frame_lengths"][:, None]
        mel_loss = (mel - batch["mel"])[real].abs().mean()
        stop_loss = nn.functional.binary_cross_entropy_with_logits(stop, batch["stop"])
        optimizer.zero_grad()
        (mel_loss + stop_loss).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 100 == 0 or step in (1, args.steps):
            print(f"step {step}: mel loss {mel_loss:.3f}, stop loss {stop_loss:.3f}", flush=True)

    (batch,) = melmill.torch.Loader(valid, fields=fields, reduction=REDUCTION, batch_size=2, shuffle=False)
    with torch.no_grad():
        mel, _, attention = model.eval()(batch["tokens"], batch["token_lengths"], batch["mel"])
    args.out.mkdir(parents=True, exist_ok=True)
    nii.write_training_result(
        global_step=args.steps,
        id=[store.ids.index(id) for id in batch["ids"]],
        text=batch["text"],
        predicted_mel=mel.numpy(),
        ground_truth_mel=batch["mel"].numpy(),
        mel_length=batch["frame_lengths"].tolist(),
        alignment=[attention.mT.numpy()],
        filename=args.out / f"result-{args.steps}.tfrecord",
    )


if __name__ == "__main__":
    main()
