"""Train a small vocoder on crops, on several ranks, with a mel loss. Run it again and it resumes exactly.

torchrun --nproc-per-node 2 examples/vocoder.py lj.mill out --steps 500
torchrun --nproc-per-node 2 examples/vocoder.py lj.mill out --steps 1000
"""

import argparse
import itertools
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import melmill
import melmill.torch

WIDTH = 128


class Model(nn.Module):
    """Predicts each frame's magnitudes and phases, and inverts them."""

    def __init__(self, spec):
        super().__init__()
        self.spec = spec
        self.layers = nn.Sequential(
            nn.Conv1d(spec.n_mels, WIDTH, 7, padding=3),
            nn.GELU(),
            nn.Conv1d(WIDTH, WIDTH, 7, padding=3),
            nn.GELU(),
            nn.Conv1d(WIDTH, 2 * (spec.n_fft // 2 + 1), 1),
        )

    def forward(self, mel):
        size, phase = self.layers(mel.mT).chunk(2, dim=1)
        n_fft, hop = self.spec.n_fft, self.spec.hop_length
        window = torch.hann_window(n_fft, device=mel.device)
        return torch.istft(
            torch.polar(size.clamp(max=5).exp(), phase), n_fft, hop, window=window, length=mel.shape[1] * hop
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=1000, help="the step at which to stop")
    parser.add_argument("--batch-size", type=int, default=16, help="on each rank")
    args = parser.parse_args()

    dist.init_process_group("gloo")  # The loader takes its rank and world size from here.
    store = melmill.open(args.store)
    loader = melmill.torch.Loader(store, fields=["mel", "audio"], batch_size=args.batch_size, segment_frames=32)
    to_mel = melmill.torch.Mel(store)

    torch.manual_seed(0)
    model = nn.parallel.DistributedDataParallel(Model(store.recipe.mel))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    parts = {"model": model.module, "optimizer": optimizer, "loader": loader}
    checkpoint, done = args.out / "checkpoint.pt", 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        done = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    for step, batch in zip(range(done + 1, args.steps + 1), epochs, strict=False):
        # The target is the crop's own mel: batch["mel"] has also heard the audio around the crop.
        loss = (to_mel(model(batch["mel"])) - to_mel(batch["audio"])).abs().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if dist.get_rank() == 0 and (step % 100 == 0 or step == args.steps):
            print(f"step {step}: mel loss {loss:.3f}", flush=True)
            args.out.mkdir(parents=True, exist_ok=True)
            # Rank 0's loader state serves every rank.
            torch.save({name: part.state_dict() for name, part in parts.items()} | {"step": step}, args.out / "new.pt")
            (args.out / "new.pt").replace(checkpoint)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
