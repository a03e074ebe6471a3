"""melmill for PyTorch: batches as tensors, and a differentiable mel. See docs/pytorch.md."""

from melmill.errors import require

require("torch", extra="torch")

from melmill.torch.dataset import BatchSampler, Dataset, collate  # noqa: E402
from melmill.torch.loader import Loader  # noqa: E402
from melmill.torch.spectrogram import Mel  # noqa: E402

__all__ = ["BatchSampler", "Dataset", "Loader", "Mel", "collate"]
