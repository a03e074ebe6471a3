"""Where a recipe's frames lie in a clip."""

from typing import Any

from melmill.recipe import MelSpec


def padding(spec: MelSpec) -> tuple[int, int]:
    """Return the samples added before and after a clip."""
    match spec.padding:
        case "center":
            return spec.n_fft // 2, spec.n_fft // 2
        case "same":
            return (spec.n_fft - spec.hop_length) // 2, (spec.n_fft - spec.hop_length) // 2
        case "window":
            return (spec.win_length - spec.hop_length) // 2, (spec.win_length - spec.hop_length + 1) // 2
        case None:
            return 0, 0


def frame_count(samples: Any, spec: MelSpec) -> Any:
    """Return the frames in a clip of at least `min_samples`; `samples` is an integer or an array of them."""
    frames = 1 + (samples + sum(padding(spec)) - spec.n_fft) // spec.hop_length
    return frames - frames % spec.frame_multiple


def min_samples(spec: MelSpec) -> int:
    """Return the shortest clip that gives a frame, and that is longer than its reflection."""
    for_a_frame = spec.n_fft + (spec.frame_multiple - 1) * spec.hop_length - sum(padding(spec))
    return max(for_a_frame, max(padding(spec)) + 1 if spec.pad_mode == "reflect" else 1)


def first_center(spec: MelSpec) -> int:
    """Return the sample on which frame 0 is centred. Frame t is centred t hops later."""
    return spec.n_fft // 2 - padding(spec)[0]


def grid(spec: MelSpec) -> tuple[int, ...]:
    """Return what is equal for two specs whose frames coincide in every clip."""
    return spec.hop_length, first_center(spec), sum(padding(spec)) - spec.n_fft, spec.frame_multiple
